apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: emails
spec:
  source:
    bullmq:
      url: redis://redis:6379
      queues: [emails]
  concurrency: 4      # PROCESSES x CONCURRENCY
  scaling:
    targetWait: 30s
    maxReplicas: 20
  drain:
    timeout: 5m       # the primary reads it from WORKERPOOL_DRAIN_TIMEOUT_SECONDS
  template:
    spec:
      containers:
        - name: worker
          image: example.com/emails:1.0
          env:
            - {name: REDIS_URL, value: "redis://redis:6379"}
            - {name: QUEUE, value: emails}
            - {name: PROCESSES, value: "2"}
            - {name: CONCURRENCY, value: "2"}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
