apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterworkflowtemplates.argoproj.io
  labels: {app.kubernetes.io/part-of: wakeline}
spec:
  group: argoproj.io
  scope: Cluster
  names:
    kind: ClusterWorkflowTemplate
    singular: clusterworkflowtemplate
    plural: clusterworkflowtemplates
    shortNames: [clusterwftmpl, cwft]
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
          description: A stored spec for every namespace. Served by Wakeline.
          type: object
          required: [spec]
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
