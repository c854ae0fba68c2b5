apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: reports
spec:
  source:
    redisStreams:
      url: redis://redis:6379
      streams: [reports]
      group: workers
  scaling:
    targetWait: 30s   # 95% of jobs start within this
    maxReplicas: 50
  drain:
    timeout: 10m      # the longest job
  template:
    spec:
      containers:
        - name: worker
          image: example.com/reports:1.4
