# A DAG that passes values along: one task splits a text, two count it at once, and one reports.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: diamond-
spec:
  entrypoint: main
  arguments:
    parameters:
      - {name: text, value: every transition leaves a wake}
  templates:
    - name: main
      dag:
        tasks:
          - name: split
            template: split
          - name: words
            template: count
            depends: split
            arguments:
              parameters:
                - {name: unit, value: w}
                - {name: lines, value: "{{tasks.split.outputs.result}}"}
          - name: bytes
            template: count
            depends: split
            arguments:
              parameters:
                - {name: unit, value: c}
                - {name: lines, value: "{{tasks.split.outputs.result}}"}
          - name: report
            template: report
            depends: words && bytes
            arguments:
              parameters:
                - name: summary
                  value: "{{tasks.words.outputs.parameters.count}} words, {{tasks.bytes.outputs.parameters.count}} bytes"

    - name: split
      script:
        image: busybox:1.37
        command: [sh]
        env:
          - {name: TEXT, value: "{{workflow.parameters.text}}"}
        source: printf '%s\n' "$TEXT" | tr ' ' '\n'

    - name: count
      inputs:
        parameters: [{name: unit}, {name: lines}]
      container:
        image: busybox:1.37
        command: [sh, -c, 'printf %s "$LINES_TO_COUNT" | wc -{{inputs.parameters.unit}} | tee /tmp/count']
        env:
          - {name: LINES_TO_COUNT, value: "{{inputs.parameters.lines}}"}
      outputs:
        parameters:
          - {name: count, valueFrom: {path: /tmp/count}}

    - name: report
      inputs:
        parameters: [{name: summary}]
      container:
        image: busybox:1.37
        command: [echo, "{{inputs.parameters.summary}}"]
      outputs:
        parameters:
          - {name: summary, globalName: summary, value: "{{inputs.parameters.summary}}"}
