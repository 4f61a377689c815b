# Brings its own executor plugin, a small HTTP server, and has it carry out a step.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: plugin-
spec:
  entrypoint: main
  arguments:
    parameters:
      - {name: who, value: world}
  executorPlugins:
    - metadata: {name: greeter}
      spec:
        sidecar:
          container:
            name: greeter
            image: python:3.13-alpine
            ports: [{containerPort: 4355}]
            securityContext: {runAsNonRoot: true, runAsUser: 65534}
            resources:
              requests: {cpu: 10m, memory: 32Mi}
              limits: {cpu: 500m, memory: 64Mi}
            command: [python3, -c]
            args:
              - |
                import json
                import signal
                import sys
                from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
                from pathlib import Path

                token: str = Path("/var/run/argo/token").read_text().strip()


                class Greeter(BaseHTTPRequestHandler):
                    def do_POST(self) -> None:
                        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                        if self.headers["Authorization"] != f"Bearer {token}":
                            return self.send_error(403)
                        answer = {}
                        if asked := request["template"]["plugin"].get("greet"):
                            greeting = {"name": "greeting", "value": f"Hello, {asked['who']}"}
                            answer["node"] = {"phase": "Succeeded", "outputs": {"parameters": [greeting]}}
                        self.send_response(200)
                        self.end_headers()
                        self.wfile.write(json.dumps(answer).encode())


                # As process 1 it would ignore SIGTERM, and its pod would stay for the whole grace period.
                signal.signal(signal.SIGTERM, lambda *_: sys.exit())
                ThreadingHTTPServer(("127.0.0.1", 4355), Greeter).serve_forever()
  templates:
    - name: main
      steps:
        - - {name: greet, template: greet}
        - - name: report
            template: report
            arguments:
              parameters:
                - {name: greeting, value: "{{steps.greet.outputs.parameters.greeting}}"}
    - name: greet
      plugin:
        greet: {who: "{{workflow.parameters.who}}"}
      outputs:
        parameters:
          - {name: greeting, valueFrom: {supplied: {}}}
    - name: report
      inputs:
        parameters:
          - name: greeting
      container:
        image: busybox:1.37
        env: [{name: GREETING, value: "{{inputs.parameters.greeting}}"}]
        command: [sh, -c, 'echo "it said $GREETING"']
