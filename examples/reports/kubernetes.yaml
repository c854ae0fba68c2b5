# README.md describes the Secret `reports` that these need.
apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: reports-slow
spec:
  source:
    postgres:
      urlFrom: {secretKeyRef: {name: reports, key: OPERATOR_DATABASE_URL}}
      queues: [slow]
      table:
        name: jobs
        queueColumn: queue
        stateColumn: stage          # leaves out jobs that are delayed or over their quota
        waitingStates: [queued]
        runningStates: [running]
        deadStates: [failed]
        createdAtColumn: admitted_at
        startedAtColumn: started_at
        finishedAtColumn: finished_at
        workerColumn: worker
  concurrency: 2
  scaling:
    targetWait: 1m
    serviceTime: 3m
    maxReplicas: 10
    maxConcurrentJobs: 20           # 10 pods with 5 connections each, during a release too
  drain:
    timeout: 10m                    # also the worker's execution cap
  template:
    spec:
      automountServiceAccountToken: false
      containers:
        - name: worker
          image: example.com/reports:1.0
          command: [python, -m, reports.worker]
          envFrom: [{secretRef: {name: reports}}]
          env:
            - {name: REPORTS_QUEUES, value: slow}
            - {name: REPORTS_CONCURRENCY, value: "2"}
          resources: {requests: {cpu: 10m, memory: 80Mi}, limits: {memory: 256Mi}}
---
apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: reports-quick
spec:
  source:
    postgres:
      urlFrom: {secretKeyRef: {name: reports, key: OPERATOR_DATABASE_URL}}
      queues: [quick, webhooks]
      table:
        name: jobs
        queueColumn: queue
        stateColumn: stage
        waitingStates: [queued]
        runningStates: [running]
        deadStates: [failed]
        createdAtColumn: admitted_at
        startedAtColumn: started_at
        finishedAtColumn: finished_at
        workerColumn: worker
  concurrency: 4
  scaling:
    targetWait: 10s
    serviceTime: 15s
    minReplicas: 1                  # someone is watching, and a pod takes longer to start than they will wait
    maxReplicas: 4
    maxConcurrentJobs: 16
  drain:
    timeout: 1m
  template:
    spec:
      automountServiceAccountToken: false
      containers:
        - name: worker
          image: example.com/reports:1.0
          command: [python, -m, reports.worker]
          envFrom: [{secretRef: {name: reports}}]
          env:
            - {name: REPORTS_QUEUES, value: "quick,webhooks"}
            - {name: REPORTS_CONCURRENCY, value: "4"}
          resources: {requests: {cpu: 10m, memory: 80Mi}, limits: {memory: 256Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
spec:
  replicas: 2
  selector:
    matchLabels: {app: reports}
  template:
    metadata:
      labels: {app: reports}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: api
          image: example.com/reports:1.0
          envFrom: [{secretRef: {name: reports}}]
          readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 2}
          lifecycle: {preStop: {sleep: {seconds: 3}}}   # until the Service has stopped sending requests
          resources: {requests: {cpu: 10m, memory: 100Mi}, limits: {memory: 256Mi}}
---
apiVersion: v1
kind: Service
metadata:
  name: reports
spec:
  selector: {app: reports}
  ports: [{port: 80, targetPort: 8000}]
