# A step that fails on purpose, a hook that raises the alarm, and an exit handler that reports the end.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: hooks-
spec:
  entrypoint: main
  hooks:
    exit:
      template: say
      arguments:
        parameters: [{name: text, value: "{{workflow.name}} has {{workflow.status}}"}]
  templates:
    - name: main
      steps:
        - - name: build
            template: build
            hooks:
              alarm:
                expression: steps.build.status == "Failed"
                template: say
                arguments:
                  parameters: [{name: text, value: "build exited with {{steps.build.exitCode}}"}]

    - name: build
      container:
        image: busybox:1.37
        command: [sh, -c, "exit 2"]

    - name: say
      inputs:
        parameters: [{name: text}]
      container:
        image: busybox:1.37
        command: [echo, "{{inputs.parameters.text}}"]
