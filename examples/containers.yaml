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
        image: python:3.13-alpine
        command: [sh, -c, "echo from the daemon >/tmp/index.html; exec python -m http.server -d /tmp 8080"]
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1

    - name: fetch
      inputs:
        parameters: [{name: address}]
      sidecars:
        - name: helper
          image: python:3.13-alpine
          command: [sh, -c, "echo and the sidecar >/tmp/index.html; exec python -m http.server -d /tmp 8081"]
      script:
        image: python:3.13-alpine
        command: [python]
        source: |
          import os, time
          from pathlib import Path
          from urllib.request import urlopen

          def fetch(url: str) -> str:
              while True:  # The sidecar may not listen yet.
                  try:
                      return urlopen(url).read().decode().strip()
                  except OSError:
                      time.sleep(0.2)

          progress = Path(os.environ["ARGO_PROGRESS_FILE"])
          first = fetch("http://{{inputs.parameters.address}}:8080/")
          progress.write_text("1/2")
          second = fetch("http://127.0.0.1:8081/")
          progress.write_text("2/2")
          print(first, second)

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
