# A pipeline that fails for one value of its schema. The steps only print and sleep.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: orders-etl
  annotations:
    workflows.argoproj.io/description: Loads the day's orders into the warehouse.
spec:
  entrypoint: etl
  onExit: notify
  arguments:
    parameters:
      - {name: region, value: eu-west, enum: [eu-west, us-east, ap-south], description: Whose orders to load.}
      - {name: shards, value: "8", description: How many parts to transform side by side.}
      - {name: schema, value: v2, description: "v3 has a column that the warehouse lacks."}
  ttlStrategy: {secondsAfterSuccess: 180}
  templates:
    - name: etl
      parallelism: 4
      dag:
        tasks:
          - {name: orders, template: work, arguments: {parameters: [{name: seconds, value: "2"}]}}
          - {name: customers, template: work}
          - {name: rates, template: fetch}
          - name: transform
            template: work
            depends: orders && customers
            withSequence: {count: "{{workflow.parameters.shards}}"}
          - {name: validate, template: validate, depends: transform}
          - {name: load, template: load, depends: validate && rates}
          - {name: report, template: work, depends: validate}
    - name: work
      inputs:
        parameters: [{name: seconds, value: "1"}]
      script:
        image: busybox:1.37
        command: [sh]
        resources: {requests: {cpu: 2, memory: 4Gi}}
        source: |
          echo "connecting to the {{workflow.parameters.region}} replica"
          for batch in $(seq {{inputs.parameters.seconds}}); do sleep 1; echo "batch $batch: $((batch * 1873)) rows"; done
          echo done
    - name: fetch
      retryStrategy: {limit: 3, backoff: {duration: 1s, factor: 2}}
      container:
        image: busybox:1.37
        command: [sh, -c, "echo GET /v1/rates; sleep 1; test {{retries}} = 2 || { echo 503 Service Unavailable; exit 22; }; echo 200 OK"]
        resources: {requests: {cpu: 500m, memory: 256Mi}}
    - name: validate
      container:
        image: busybox:1.37
        command: [sh, -c, "echo checking 14,984 rows; sleep 1; echo 14984 >/tmp/rows; echo 'no duplicates' | tee /tmp/findings.txt"]
      outputs:
        parameters: [{name: rows, globalName: rows, valueFrom: {path: /tmp/rows}}]
        artifacts: [{name: findings, path: /tmp/findings.txt, archive: {none: {}}}]
    - name: load
      inputs:
        parameters: [{name: schema, value: "{{workflow.parameters.schema}}"}]
      synchronization:
        mutexes: [{name: warehouse}]
      script:
        image: busybox:1.37
        command: [sh]
        resources: {requests: {cpu: 4, memory: 16Gi}}
        source: |
          echo "BEGIN"
          echo "COPY orders FROM staging.orders_{{inputs.parameters.schema}}"
          sleep 3
          if [ {{inputs.parameters.schema}} = v3 ]; then
            echo 'ERROR: column "coupon" of relation "orders" does not exist'
            echo "ROLLBACK"
            exit 3
          fi
          echo "COMMIT"
    - name: notify
      container:
        image: busybox:1.37
        command: [echo, "{{workflow.name}} is {{workflow.status}}"]
