# A stored template whose step fails twice and is retried with a backoff, and a workflow that calls it.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: flaky
spec:
  templates:
    - name: third-time-lucky
      timeout: 5m
      retryStrategy:
        limit: 3
        retryPolicy: Always # A lost pod too, which the default policy leaves out.
        backoff: {duration: 500ms, factor: 2}
      container:
        image: busybox:1.37
        command: [sh, -c, "echo attempt {{retries}}; test {{retries}} = 2"]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: retry-
spec:
  entrypoint: main
  ttlStrategy: {secondsAfterSuccess: 3600}
  templates:
    - name: main
      steps:
        - - name: try
            templateRef: {name: flaky, template: third-time-lucky}
