# What scripts/freeze-corpus submits. It adds each apiVersion, the kind Workflow, the entrypoint `main` and the images.
# A workflow that has no template of these names gets them from `common`.
common:
  - name: say
    inputs: {parameters: [{name: text, default: hello}]}
    container: {command: [echo, "{{inputs.parameters.text}}"]}
  - name: exit
    inputs: {parameters: [{name: code, default: "1"}]}
    container: {command: [sh, -c, "echo leaving with {{inputs.parameters.code}}; exit {{inputs.parameters.code}}"]}
  - {name: gate, suspend: {}}
  - {name: pass, suspend: {duration: "0"}}
  - {name: sleep, container: {command: [sh, -c, "echo asleep; exec sleep 600"]}}

objects:
  - kind: ConfigMap
    apiVersion: v1
    metadata: {name: settings, labels: {workflows.argoproj.io/configmap-type: Parameter}}
    data: {greeting: from a ConfigMap, limit: "1"}

library:
  kind: WorkflowTemplate
  metadata: {labels: {team: data}}
  spec:
    arguments: {parameters: [{name: title, value: by hand}]}
    templateDefaults: {retryStrategy: {limit: 1}}
    templates:
      - name: main
        steps: [[{name: build, template: say, arguments: {parameters: [{name: text, value: "{{workflow.parameters.title}}"}]}}]]
shared:
  kind: ClusterWorkflowTemplate
  spec:
    templates: [{name: main, dag: {tasks: [{name: a, template: pass}, {name: b, template: pass, dependencies: [a]}]}}]
dropped:
  kind: WorkflowTemplate
  spec: {templates: [{name: main, suspend: {}}]}
push:
  kind: WorkflowEventBinding
  spec:
    event: {selector: 'discriminator == "push"'}
    submit:
      workflowTemplateRef: {name: library}
      metadata: {name: '"pushed"'}
      arguments: {parameters: [{name: title, valueFrom: {event: payload.title}}]}

# Runs that end by themselves.
dag:
  metadata: {labels: {team: data}, annotations: {note: "NUL \0 and ␀"}}
  spec:
    arguments:
      parameters:
        - {name: greeting, valueFrom: {configMapKeyRef: {name: settings, key: greeting}}}
        - {name: size, value: "2"}
    workflowMetadata: {labelsFrom: {size: {expression: workflow.parameters.size}}}
    podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}
    onExit: say
    templates:
      - name: main
        dag:
          tasks:
            - {name: list, template: list}
            - name: each
              template: say
              depends: list
              withParam: "{{tasks.list.outputs.parameters.items}}"
              arguments: {parameters: [{name: text, value: "{{item.name}} {{workflow.parameters.greeting}}"}]}
            - {name: none, template: pass, depends: list, withSequence: {count: 0}}
            - {name: never, template: pass, depends: list.Failed}
            - {name: skipped, template: pass, depends: list, when: "{{workflow.parameters.size}} > 5"}
            - {name: nested, templateRef: {name: shared, template: main, clusterScope: true}, depends: skipped}
            - name: join
              template: say
              depends: each.AnySucceeded && (never.Omitted || none) && nested
              arguments: {parameters: [{name: text, value: "{{tasks.each.outputs.result}}"}]}
      - name: list
        script:
          command: [sh]
          source: printf '[{"name":"a"},{"name":"b"}]' >/tmp/items
        outputs: {parameters: [{name: items, valueFrom: {path: /tmp/items}, globalName: items}]}
lookups:
  spec:
    templates:
      - name: main
        dag:
          tasks:
            - {name: pick, template: say, arguments: {parameters: [{name: text, value: library}]}}
            - {name: called, templateRef: {name: "{{tasks.pick.outputs.result}}", template: say}, depends: pick}
            - {name: bare, template: bare}
            - {name: unwanted, template: pass, depends: bare, when: "{{tasks.bare.outputs.result}} == other"}
            - {name: large, template: large}
            - {name: broken, template: pass, withParam: "{{tasks.large.outputs.result}}", depends: large}
      - {name: bare, container: {image: tool}}
      - {name: large, container: {command: [sh, -c, "yes x | head -c 9000 | tr -d '\\n'"]}}
hooks:
  spec:
    hooks:
      exit: {template: exit, arguments: {parameters: [{name: code, value: "4"}]}}
      running: {expression: workflow.status == "Running", template: pass}
    templates:
      - name: main
        steps:
          - - {name: tolerated, template: exit, continueOn: {failed: true}, onExit: pass}
            - {name: loop, template: pass, withItems: [x, 2, {k: v}]}
          - - name: build
              template: flaky
              hooks: {alarm: {expression: steps.build.status == "Failed", template: say}}
          - - {name: unreached, template: pass}
      - name: flaky
        retryStrategy: {limit: 1, backoff: {duration: 1s}}
        container: {command: [sh, -c, "echo attempt {{retries}}; exit 2"]}
defaults:
  spec:
    templateDefaults: {timeout: 10m, retryStrategy: {limit: 2}}
    templates:
      - name: main
        dag:
          target: last
          tasks:
            - {name: first, template: second-time}
            - {name: last, template: say, dependencies: [first]}
            - {name: aside, template: exit}
      - {name: second-time, container: {command: [sh, -c, "[ {{retries}} = 1 ]"]}}
artifacts:
  spec:
    archiveLogs: true
    ttlStrategy: {secondsAfterCompletion: 1}
    templates:
      - name: main
        steps:
          - - {name: write, template: write}
          - - name: read
              template: read
              arguments: {artifacts: [{name: pages, from: "{{steps.write.outputs.artifacts.pages}}"}]}
      - name: write
        container: {command: [sh, -c, "echo one >/tmp/pages; echo two >/tmp/notes; echo three >/tmp/kept"]}
        outputs:
          artifacts:
            - {name: notes, path: /tmp/notes, archive: {none: {}}, artifactGC: {strategy: OnWorkflowDeletion}}
            - {name: kept, path: /tmp/kept, globalName: kept}
            - {name: pages, path: /tmp/pages, artifactGC: {strategy: OnWorkflowCompletion}}
            - {name: errata, path: /tmp/errata, optional: true}
      - name: read
        inputs: {artifacts: [{name: pages, path: /in/pages}, {name: raw, path: /in/raw, raw: {data: text}}]}
        container: {command: [cat, /in/pages, /in/raw]}
uncollected:
  spec:
    artifactGC: {strategy: OnWorkflowCompletion, serviceAccountName: refused, forceFinalizerRemoval: true}
    templates:
      - name: main
        container: {command: [sh, -c, "echo one >/tmp/out"]}
        outputs: {artifacts: [{name: out, path: /tmp/out}]}
containers:
  spec:
    podDisruptionBudget: {maxUnavailable: 0}
    metrics:
      prometheus:
        - {name: runs, help: Runs, labels: [{key: status, value: "{{workflow.status}}"}], counter: {value: "1"}}
        - {name: seconds, help: Seconds, gauge: {realtime: true, value: "{{workflow.duration}}"}}
    templates:
      - name: main
        steps:
          - - {name: server, template: server}
          - - {name: report, template: report}
          - - {name: count, template: count}
      - {name: server, daemon: true, container: {command: [sleep, "600"]}}
      - name: report
        sidecars: [{name: helper, command: [sleep, "600"]}]
        container: {command: [sh, -c, "echo 1/2 >$ARGO_PROGRESS_FILE; sleep 6; echo {{workflow.name}}"]}
      - name: count
        volumes: [{name: work, emptyDir: {}}]
        containerSet:
          volumeMounts: [{name: work, mountPath: /work}]
          containers:
            - {name: write, command: [sh, -c, "sleep 1; echo 3 >/work/words"]}
            - {name: main, command: [cat, /work/words], dependencies: [write]}
        outputs: {parameters: [{name: words, valueFrom: {path: /work/words}}]}
memoized:
  spec:
    volumeClaimTemplates:
      - metadata: {name: work}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
    templates:
      - name: main
        steps: [[{name: want, template: build, withItems: [a, b]}]]
      - &build
        name: build
        synchronization: {mutexes: [{name: build}], semaphores: [{configMapKeyRef: {name: settings, key: limit}}]}
        memoize: {key: version, cache: {configMap: {name: builds}}}
        container: {command: [sh, -c, "date +%N >/tmp/version"]}
        outputs: {parameters: [{name: version, valueFrom: {path: /tmp/version}}]}
aborted:
  spec:
    volumeClaimTemplates: [{metadata: {name: work}, spec: {accessModes: [ReadWriteOnce], volumeName: refused}}]
    templates: [{name: main, suspend: {}}]
deadline:
  spec:
    activeDeadlineSeconds: 3
    templates: [{name: main, steps: [[{name: a, template: sleep}, {name: b, template: gate}]]}]
purged: &passes
  spec: {templates: [{name: main, suspend: {duration: "0"}}]}

# Runs that something is done to.
stopped:
  spec: {onExit: say, templates: [{name: main, dag: {tasks: [{name: a, template: sleep}, {name: b, template: say, depends: a}]}}]}
retried: &fails
  spec:
    arguments: {parameters: [{name: code, value: "3"}]}
    templates:
      - name: main
        dag:
          tasks:
            - {name: first, template: say}
            - name: second
              template: exit
              depends: first
              arguments: {parameters: [{name: code, value: "{{workflow.parameters.code}}"}]}
            - {name: third, template: pass, depends: second}
failed: *fails
approved: &approval
  spec:
    templates:
      - name: main
        steps:
          - - {name: approve, template: approve}
          - - name: deploy
              template: say
              arguments: {parameters: [{name: text, value: "{{steps.approve.outputs.parameters.target}}"}]}
      - {name: approve, suspend: {}, outputs: {parameters: [{name: target, valueFrom: {supplied: {}}}]}}
reused:
  spec:
    templates:
      - name: main
        podSpecPatch: '{"terminationGracePeriodSeconds": 4}'
        container: {command: [sh, -c, "trap '' TERM; echo stubborn; sleep 8"]}
disrupted:
  spec:
    templates:
      - name: main
        initContainers:
          - name: first
            command: [sh, -c, "case $POD in *-r1) ;; *) exec sleep 600;; esac"]
            env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
        container: {command: [echo, at last]}
lost:
  spec:
    templates:
      - name: main
        retryStrategy: {limit: 1, retryPolicy: OnError}
        container: {command: [sh, -c, "[ {{retries}} = 1 ] || exec sleep 600"]}
halted: &waits
  spec: {templates: [{name: main, steps: [[{name: a, template: gate}]]}]}
abandoned: *waits

# Crons.
replacing:
  kind: CronWorkflow
  spec:
    schedules: ["@every 3s"]
    concurrencyPolicy: Replace
    failedJobsHistoryLimit: 1
    stopStrategy: {expression: cronworkflow.failed >= 2}
    workflowSpec: {entrypoint: main, templates: [{name: main, suspend: {}}]}
forbidding:
  kind: CronWorkflow
  spec:
    schedules: ["@every 4s"]
    concurrencyPolicy: Forbid
    workflowSpec: {entrypoint: main, templates: [{name: main, suspend: {}}]}
catching-up:
  kind: CronWorkflow
  metadata: {annotations: {wakeline.io/catch-up: "true"}}
  spec:
    schedules: ["@every 4s"]
    when: "false"
    workflowSpec: {entrypoint: main, templates: [{name: main, suspend: {}}]}
orphaned:
  kind: CronWorkflow
  spec:
    schedules: ["0 0 1 1 *"]
    workflowSpec: {workflowTemplateRef: {name: dropped}}
yearly:
  kind: CronWorkflow
  spec:
    schedules: ["0 3 1 6 *"]
    timezone: Europe/Berlin
    workflowSpec:
      entrypoint: main
      arguments: {parameters: [{name: code, value: "1"}]}
      templates:
        - name: main
          container: {command: [sh, -c, "echo {{workflow.scheduledTime}}; exit {{workflow.parameters.code}}"]}
checkpointed:
  kind: CronWorkflow
  spec:
    schedules: ["0 0 * * *"]
    suspend: true
    when: "false"
    workflowSpec: {entrypoint: main, templates: [{name: main, suspend: {}}]}

# Runs that are in flight when the dump is taken.
on-suspend: *approval
holder: &locked
  spec:
    synchronization: {mutexes: [{name: deploy}], semaphores: [{database: {key: slots}}]}
    templates: [{name: main, steps: [[{name: a, template: gate}], [{name: b, template: say}]]}]
on-lock:
  spec:
    templates:
      - {name: main, steps: [[{name: a, template: locked, withItems: [1, 2]}], [{name: b, template: build}]]}
      - {name: locked, synchronization: {mutexes: [{name: deploy}]}, container: {command: [echo, mine]}}
      - *build
on-timer:
  spec:
    ttlStrategy: {secondsAfterCompletion: 0}
    templates:
      - name: main
        dag:
          tasks:
            - {name: wait, template: timer, withItems: [a, b]}
            - {name: after, template: say, depends: wait.AnySucceeded}
      - {name: timer, suspend: {duration: 40s}}
on-backoff:
  spec:
    templates:
      - name: main
        retryStrategy: {limit: 2, backoff: {duration: 40s}}
        container: {command: [sh, -c, "[ {{retries}} = 1 ]"]}
on-pod:
  spec:
    artifactGC: {strategy: OnWorkflowCompletion}
    podGC: {strategy: OnWorkflowCompletion, deleteDelayDuration: 0s}
    onExit: say
    templates:
      - name: main
        dag:
          tasks:
            - {name: write, template: write}
            - {name: plain, template: plain}
            - name: read
              template: read
              depends: write && plain
              arguments:
                parameters: [{name: word, value: "{{tasks.write.outputs.parameters.word}} {{tasks.write.outputs.result}}"}]
                artifacts: [{name: file, from: "{{tasks.write.outputs.artifacts.file}}"}]
      - name: write
        script: {command: [sh], source: "sleep 20; echo parameter >/tmp/word; echo artifact >/tmp/file; echo result"}
        outputs:
          parameters: [{name: word, valueFrom: {path: /tmp/word}}]
          artifacts: [{name: file, path: /tmp/file}]
      - {name: plain, container: {command: [sleep, "20"]}}
      - name: read
        inputs: {parameters: [{name: word}], artifacts: [{name: file, path: /in/file}]}
        container: {command: [sh, -c, "echo {{inputs.parameters.word}} $(cat /in/file) >/tmp/all"]}
        outputs: {parameters: [{name: all, valueFrom: {path: /tmp/all}, globalName: all}]}

# A run of Argo's.
imported:
  metadata:
    uid: 00000000-0000-4000-8000-000000000001
    creationTimestamp: "2024-03-01T10:00:00Z"
    labels: {team: data, workflows.argoproj.io/creator: someone}
  spec: {templates: [{name: main, suspend: {duration: "0"}}]}
  status:
    phase: Failed
    message: child 'b' failed
    progress: 1/3
    <<: &times {startedAt: "2024-03-01T10:00:01Z", finishedAt: "2024-03-01T10:00:09Z"}
    artifactRepositoryRef: {artifactRepository: {s3: {endpoint: store.test, bucket: old}}}
    outputs: {parameters: [{name: total, value: "12"}]}
    nodes:
      root: {<<: *times, id: root, name: imported, displayName: imported, type: DAG, phase: Failed, children: [a]}
      a: {<<: *times, id: a, name: imported.a, displayName: a, type: Retry, phase: Succeeded, boundaryID: root, children: [a0, a1]}
      a0: {<<: *times, id: a0, name: imported.a(0), displayName: a(0), type: Pod, phase: Failed, boundaryID: root}
      a1:
        <<: *times
        id: a1
        name: imported.a(1)
        displayName: a(1)
        type: Pod
        phase: Succeeded
        boundaryID: root
        children: [b]
        outputs: {parameters: [{name: count, value: "3"}], artifacts: [{name: report, s3: {key: k/report.tgz}}]}
      b: {<<: *times, id: b, name: imported.b, displayName: b, type: Pod, phase: Failed, boundaryID: root, message: out of memory}
