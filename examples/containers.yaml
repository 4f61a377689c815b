# A daemon that later steps call, a step with a sidecar, a set of containers that share a volume, and progress.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: containers-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: server, template: server}
        - - name: fetch
            template: fetch
            arguments:
              parameters: [{name: address, value: "{{steps.server.ip}}"}]
        - - name: count
            template: count
            arguments:
              parameters: [{name: text, value: "{{steps.fetch.outputs.result}}"}]

    - name: server
      daemon: true
      container:
        image: busybox:1.37
        command: [sh, -c, "echo from the daemon >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1

    - name: fetch
      inputs:
        parameters: [{name: address}]
      sidecars:
        - name: helper
          image: busybox:1.37
          command: [sh, -c, "echo and the sidecar >/tmp/index.html; exec httpd -f -p 8081 -h /tmp"]
      script:
        image: busybox:1.37
        command: [sh, -e]
        source: |
          first=$(wget -qO- http://{{inputs.parameters.address}}:8080/)
          echo 1/2 >"$ARGO_PROGRESS_FILE"
          until second=$(wget -qO- http://127.0.0.1:8081/); do sleep 1; done
          echo 2/2 >"$ARGO_PROGRESS_FILE"
          echo "$first $second"

    - name: count
      inputs:
        parameters: [{name: text}]
      volumes:
        - {name: work, emptyDir: {}}
      containerSet:
        volumeMounts: [{name: work, mountPath: /work}]
        containers:
          - name: write
            image: busybox:1.37
            command: [sh, -c, 'echo "$TEXT" >/work/text']
            env: [{name: TEXT, value: "{{inputs.parameters.text}}"}]
          - name: main
            image: busybox:1.37
            command: [sh, -c, "wc -w </work/text >/work/words"]
            dependencies: [write]
      outputs:
        parameters:
          - {name: words, valueFrom: {path: /work/words}}
