# One step writes a folder and a file, and the next reads them. `wakeline run` needs no store to be set up for it.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: artifacts-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: write
            template: write
        - - name: read
            template: read
            arguments:
              artifacts:
                - {name: pages, from: "{{steps.write.outputs.artifacts.pages}}"}
                - {name: title, from: "{{steps.write.outputs.artifacts.notes}}", subPath: title.txt}
                - {name: errata, from: "{{steps.write.outputs.artifacts.errata}}"}

    - name: write
      container:
        image: busybox:1.37
        command: [sh, -ec]
        args:
          - |
            mkdir /tmp/pages /tmp/notes
            echo "one two" >/tmp/pages/1.txt
            echo "three" >/tmp/pages/2.txt
            echo "Counting" >/tmp/notes/title.txt
      outputs:
        artifacts:
          # A gzipped tar, which is deleted when the workflow ends.
          - {name: pages, path: /tmp/pages, artifactGC: {strategy: OnWorkflowCompletion}}
          # File by file, so that subPath can pick one.
          - {name: notes, path: /tmp/notes, archive: {none: {}}}
          # The step does not write this one.
          - {name: errata, path: /tmp/errata, optional: true}

    - name: read
      inputs:
        artifacts:
          - {name: pages, path: /book/pages}
          - {name: title, path: /book/title}
          - {name: errata, path: /book/errata, optional: true}
          - name: count
            path: /book/count
            mode: 0755
            raw:
              data: |
                #!/bin/sh
                echo "$(cat /book/title): $(cat /book/pages/* | wc -w) words"
                [ -e /book/errata ] || echo "no errata"
      container:
        image: busybox:1.37
        command: [/book/count]
