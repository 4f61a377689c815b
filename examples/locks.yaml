# Three steps want the same costly result. The mutex lets one run, and the others find its outputs in the cache.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: locks-
spec:
  entrypoint: main
  volumeClaimTemplates:
    - metadata: {name: work}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
  templates:
    - name: main
      steps:
        - - name: want
            template: build
            withItems: [a, b, c]
        - - name: count
            template: count
    - name: build
      synchronization:
        mutexes: [{name: build}]
      memoize:
        key: "{{workflow.uid}}"
        maxAge: 1h
        cache: {configMap: {name: builds}}
      container:
        image: busybox:1.37
        command: [sh, -c, "echo built >> /work/builds; echo 42 > /tmp/version"]
        volumeMounts: [{name: work, mountPath: /work}]
      outputs:
        parameters: [{name: version, valueFrom: {path: /tmp/version}}]
    - name: count
      container:
        image: busybox:1.37
        command: [sh, -c, "echo builds: $(wc -l < /work/builds)"]
        volumeMounts: [{name: work, mountPath: /work}]
