apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cronworkflows.argoproj.io
  labels: {app.kubernetes.io/part-of: wakeline}
spec:
  group: argoproj.io
  scope: Namespaced
  names:
    kind: CronWorkflow
    singular: cronworkflow
    plural: cronworkflows
    shortNames: [cwf, cronwf]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      # No status subresource: Argo's clients write a whole object, status and all.
      additionalPrinterColumns:
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Schedules, type: string, jsonPath: .spec.schedules, priority: 1}
        - {name: Suspended, type: boolean, jsonPath: .spec.suspend, priority: 1}
        - {name: Error, type: string, jsonPath: '.status.conditions[?(@.type=="SpecError")].message', priority: 1}
      schema:
        openAPIV3Schema:
          # The bridge tells this definition from Argo's by the description's last sentence.
          description: A workflow on a schedule. Served by Wakeline.
          type: object
          required: [spec]
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
