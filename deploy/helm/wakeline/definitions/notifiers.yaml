apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notifiers.wakeline.io
  labels: {app.kubernetes.io/part-of: wakeline}
spec:
  group: wakeline.io
  scope: Namespaced
  names:
    kind: Notifier
    singular: notifier
    plural: notifiers
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Occasions, type: string, jsonPath: .spec.occasions}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Failing, type: string, jsonPath: '.status.conditions[?(@.type=="NotifierFailing")].message'}
        - {name: Error, type: string, jsonPath: '.status.conditions[?(@.type=="SpecError")].message', priority: 1}
      schema:
        openAPIV3Schema:
          # The bridge knows its definitions by the description's last sentence.
          description: Whom to tell of failed, late and waiting runs. Served by Wakeline.
          type: object
          required: [spec]
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
