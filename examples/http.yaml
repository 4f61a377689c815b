# Asks a server whether it is ready, again if it is not, and hands its answer to the next step.
# The default address is that of `wakeline dev`.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: http-
spec:
  entrypoint: main
  arguments:
    parameters:
      - {name: url, value: "http://127.0.0.1:2746/readyz"}
  templates:
    - name: main
      steps:
        - - {name: ask, template: ask}
        - - name: report
            template: report
            arguments:
              parameters:
                - {name: answer, value: "{{steps.ask.outputs.result}}"}
    - name: ask
      retryStrategy:
        limit: 3
        backoff: {duration: 500ms, factor: 2}
      http:
        url: "{{workflow.parameters.url}}"
        headers:
          - {name: Accept, value: application/json}
        timeoutSeconds: 20
        successCondition: response.statusCode == 200
    - name: report
      inputs:
        parameters:
          - name: answer
      container:
        image: busybox:1.37
        # Through a variable, what a server says stays text and is never run.
        env: [{name: ANSWER, value: "{{inputs.parameters.answer}}"}]
        command: [sh, -c, 'echo "it said $ANSWER"']
