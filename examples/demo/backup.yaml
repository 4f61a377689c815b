# Its Secret does not exist, so its step cannot start.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: backup-
spec:
  entrypoint: dump
  templates:
    - name: dump
      container:
        image: busybox:1.37
        command: [echo, dumped]
        env:
          - {name: PASSWORD, valueFrom: {secretKeyRef: {name: backup-credentials, key: password}}}
