apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workfloweventbindings.argoproj.io
  labels: {app.kubernetes.io/part-of: wakeline}
spec:
  group: argoproj.io
  scope: Namespaced
  names:
    kind: WorkflowEventBinding
    singular: workfloweventbinding
    plural: workfloweventbindings
    shortNames: [wfeb]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      # No status subresource: Argo's clients write a whole object, status and all.
      additionalPrinterColumns:
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Error, type: string, jsonPath: '.status.conditions[?(@.type=="SpecError")].message', priority: 1}
      schema:
        openAPIV3Schema:
          # The bridge tells this definition from Argo's by the description's last sentence.
          description: A rule that starts a workflow on an event. Served by Wakeline.
          type: object
          required: [spec]
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
