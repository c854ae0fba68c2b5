apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: transcode
spec:
  source:
    temporal:
      url: grpc://temporal:7233
      taskQueue: transcode
  concurrency: 2
  scaling:
    targetWait: 1m
    serviceTime: 1m
    maxReplicas: 20
  drain:
    timeout: 10m      # also the SDK's shutdown timeout, and each activity's limit
  template:
    spec:
      automountServiceAccountToken: false
      securityContext: {fsGroup: 65532}
      containers:
        - name: worker
          image: example.com/transcode:1.0
          env:
            - {name: TEMPORAL_ADDRESS, value: "temporal:7233"}
            - {name: CONCURRENCY, value: "2"}
          resources: {requests: {cpu: 10m, memory: 100Mi}}
          volumeMounts: [{name: media, mountPath: /media}]
      volumes:
        - name: media
          persistentVolumeClaim: {claimName: media}     # ReadWriteMany
