# Fans out over a list that a step makes, two at a time, and gathers the results.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: loops-
spec:
  entrypoint: main
  templates:
    - name: main
      parallelism: 2
      steps:
        - - name: list
            template: shell
            arguments:
              parameters: [{name: script, value: "echo '[1, 2, 3, 4, 5]'"}]
        - - name: square
            template: shell
            withParam: "{{steps.list.outputs.result}}"
            when: "{{item}} != 3"
            arguments:
              parameters: [{name: script, value: "echo $(( {{item}} * {{item}} ))"}]
      outputs:
        parameters:
          - name: total
            globalName: total
            valueFrom: {expression: "sum(fromJSON(steps.square.outputs.result))"}

    - name: shell
      inputs:
        parameters: [{name: script}]
      script:
        image: busybox:1.37
        command: [sh]
        source: "{{inputs.parameters.script}}"
