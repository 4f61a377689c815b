# A step that asks for a GPU, and is interrupted once: see the page Usage. It only prints and sleeps.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: train-ranker-
  labels: {team: search}
spec:
  entrypoint: train
  templates:
    - name: train
      retryStrategy: {limit: 1}
      container:
        image: busybox:1.37
        command: [sh, -c, "for epoch in $(seq 12); do echo epoch $epoch; sleep 1; test {{retries}}.$epoch != 0.5 || exit 137; done"]
        resources:
          requests: {cpu: 8, memory: 32Gi}
          limits: {nvidia.com/gpu: 1}
