# Runs a Job, waits for it, and reads its name. The Job goes when the workflow is deleted.
# It needs a cluster, and a service account that may create and get Jobs: see docs/actions.md.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: resource-
spec:
  entrypoint: main
  serviceAccountName: job-runner
  templates:
    - name: main
      resource:
        action: create
        setOwnerReference: true
        successCondition: status.succeeded > 0
        failureCondition: status.failed > 0
        manifest: |
          apiVersion: batch/v1
          kind: Job
          metadata:
            generateName: "{{workflow.name}}-"
          spec:
            backoffLimit: 0
            template:
              spec:
                restartPolicy: Never
                containers:
                  - {name: work, image: "busybox:1.37", command: [echo, done]}
      outputs:
        parameters:
          - name: job
            valueFrom: {jsonPath: "{.metadata.name}"}
          - name: counts
            valueFrom: {jqFilter: ".status | {succeeded, failed: (.failed // 0)}"}
