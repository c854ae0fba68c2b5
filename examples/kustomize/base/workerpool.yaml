apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: reports
spec:
  source:
    redisStreams:
      urlFrom:
        configMapKeyRef: {name: reports, key: REDIS_URL}
      streams: [reports]
      group: workers
  scaling:
    maxReplicas: 5
  drain:
    timeout: 10m
  template:
    spec:
      containers:
        - name: worker
          image: reports
          envFrom:
            - configMapRef: {name: reports}
