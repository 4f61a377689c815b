# Counts its runs by result, times itself, and keeps a histogram of a step's output.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: load-
spec:
  entrypoint: load
  metrics:
    prometheus:
      - name: load_runs
        help: Runs of the load, by result
        labels:
          - {key: status, value: "{{workflow.status}}"}
        counter: {value: "1"}
      - name: load_seconds
        help: How long the latest load has run
        gauge: {realtime: true, value: "{{workflow.duration}}"}
  templates:
    - name: load
      container:
        image: busybox:1.37
        command: [sh, -c, echo 420 >/tmp/rows]
      outputs:
        parameters:
          - {name: rows, valueFrom: {path: /tmp/rows}}
      metrics:
        prometheus:
          - name: load_rows
            help: Rows in one load
            histogram: {value: "{{outputs.parameters.rows}}", buckets: [100, 1000]}
