apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workflows.argoproj.io
  labels: {app.kubernetes.io/part-of: wakeline}
spec:
  group: argoproj.io
  scope: Namespaced
  names:
    kind: Workflow
    singular: workflow
    plural: workflows
    shortNames: [wf]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      # No status subresource: Argo's clients write a whole object, status and all.
      additionalPrinterColumns:
        - {name: Status, type: string, jsonPath: .status.phase}
        - {name: Age, type: date, jsonPath: .status.startedAt}
        - {name: Message, type: string, jsonPath: .status.message}
        - {name: Progress, type: string, jsonPath: .status.progress, priority: 1}
      schema:
        openAPIV3Schema:
          # The bridge tells this definition from Argo's by the description's last sentence.
          description: One run. Served by Wakeline.
          type: object
          required: [spec]
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            # Unless it is atomic, managedFields lists every field of every node.
            status: {type: object, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-map-type: atomic}
