apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  annotations:
    argocd.argoproj.io/tracking-id: reports-app:workerpool.dev/WorkerPool:team/synced
    kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"workerpool.dev/v1alpha1","kind":"WorkerPool","metadata":{"annotations":{"argocd.argoproj.io/tracking-id":"reports-app:workerpool.dev/WorkerPool:team/synced"},"labels":{"app.kubernetes.io/instance":"reports-app"},"name":"synced","namespace":"e2e-4724c8"},"spec":{"drain":{"timeout":"10m"},"rollout":{"maxSurge":2,"minReadySeconds":1},"scaling":{"maxReplicas":2,"minReplicas":1},"source":{"redisStreams":{"group":"workers","streams":["synced"],"url":"redis://redis:6379"}},"template":{"spec":{"automountServiceAccountToken":false,"containers":[{"env":[{"name":"REDIS_URL","value":"redis://redis:6379"},{"name":"STREAM","value":"synced"},{"name":"CONCURRENCY","value":"1"},{"name":"VERSION","value":"3"}],"image":"localhost/workerpool/examples-worker:e17aca6ad55ec979","imagePullPolicy":"Never","name":"worker"}]}}}}

      '
  creationTimestamp: '2027-01-02T17:50:26Z'
  generation: 4
  labels:
    app.kubernetes.io/instance: reports-app
  name: synced
  namespace: e2e-4724c8
  resourceVersion: '29756'
  uid: 116f95b1-64a4-4717-83ed-935cda2041b9
spec:
  concurrency: 1
  drain:
    timeout: 10m
  paused: false
  rollout:
    maxSurge: 2
    maxUnavailable: 0
    minReadySeconds: 1
    progressDeadlineSeconds: 600
  scaling:
    maxReplicas: 2
    minReplicas: 1
    targetWait: 30s
  source:
    redisStreams:
      group: workers
      streams:
      - synced
      url: redis://redis:6379
  template:
    spec:
      automountServiceAccountToken: false
      containers:
      - env:
        - name: REDIS_URL
          value: redis://redis:6379
        - name: STREAM
          value: synced
        - name: CONCURRENCY
          value: '1'
        - name: VERSION
          value: '3'
        image: localhost/workerpool/examples-worker:e17aca6ad55ec979
        imagePullPolicy: Never
        name: worker
status:
  conditions:
  - lastTransitionTime: '2027-01-02T17:50:53Z'
    message: revision 96360b70 is rolled out
    observedGeneration: 4
    reason: Ready
    status: 'True'
    type: Ready
  - lastTransitionTime: '2027-01-02T17:50:26Z'
    message: the queue is being read
    observedGeneration: 4
    reason: Reachable
    status: 'True'
    type: SourceReachable
  - lastTransitionTime: '2027-01-02T17:50:26Z'
    message: the size follows the load
    observedGeneration: 4
    reason: Automatic
    status: 'False'
    type: ScalingLimited
  - lastTransitionTime: '2027-01-02T17:50:26Z'
    message: no worker has been seen to drain badly
    observedGeneration: 4
    reason: NoProblemSeen
    status: 'True'
    type: DrainHealthy
  currentRevision: 96360b70
  desiredReplicas: 2
  explanation: '0 waiting and 2 running at 10m (a guess) a job, to start within 30s; 1 a pod: 2 pods'
  load:
    arrivalRate: '0.0536'
    oldestWait: 0s
    running: 2
    startupTime: 1.64s
    waiting: 0
  observedGeneration: 4
  readyReplicas: 2
  replicas: 2
  selector: workerpool.dev/pool=synced
  terminatingReplicas: 2
  updateRevision: 96360b70
  updatedReplicas: 2
