# Runs 21 short steps in warm pods, each as a fresh process. Without the annotation, each would wait for a pod of its own.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: reuse-
spec:
  entrypoint: main
  podMetadata:
    annotations:
      wakeline.io/reuse: workflow
      wakeline.io/reuse-max: "4"
  templates:
    - name: main
      steps:
        - - name: square
            template: shell
            withSequence: {count: "20"}
            arguments:
              parameters: [{name: script, value: "echo $(({{item}} * {{item}}))"}]
        - - name: add
            template: shell
            arguments:
              parameters:
                - name: script
                  value: "echo '{{steps.square.outputs.result}}' | tr -c 0-9 '\\n' | awk '{sum += $1} END {print sum}'"
      outputs:
        parameters:
          - {name: total, globalName: total, valueFrom: {parameter: "{{steps.add.outputs.result}}"}}

    - name: shell
      inputs:
        parameters: [{name: script}]
      script:
        image: busybox:1
        command: [sh]
        source: "{{inputs.parameters.script}}"
