apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  annotations:
    argocd.argoproj.io/tracking-id: reports-app:workerpool.dev/WorkerPool:team/synced
    kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"workerpool.dev/v1alpha1","kind":"WorkerPool","metadata":{"annotations":{"argocd.argoproj.io/tracking-id":"reports-app:workerpool.dev/WorkerPool:team/synced"},"labels":{"app.kubernetes.io/instance":"reports-app"},"name":"synced","namespace":"e2e-4724c8"},"spec":{"drain":{"timeout":"10m"},"rollout":{"minReadySeconds":1},"scaling":{"maxReplicas":2,"minReplicas":1},"source":{"redisStreams":{"group":"workers","streams":["synced"],"url":"redis://redis:6379"}},"template":{"spec":{"automountServiceAccountToken":false,"containers":[{"env":[{"name":"REDIS_URL","value":"redis://redis:6379"},{"name":"STREAM","value":"synced"},{"name":"CONCURRENCY","value":"1"},{"name":"VERSION","value":"2"}],"image":"localhost/no-such-image:1","imagePullPolicy":"Never","name":"worker"}]}}}}

      '
  creationTimestamp: '2027-01-02T17:50:26Z'
  generation: 2
  labels:
    app.kubernetes.io/instance: reports-app
  name: synced
  namespace: e2e-4724c8
  resourceVersion: '29562'
  uid: 116f95b1-64a4-4717-83ed-935cda2041b9
spec:
  concurrency: 1
  drain:
    timeout: 10m
  paused: false
  rollout:
    maxSurge: 25%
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
          value: '2'
        image: localhost/no-such-image:1
        imagePullPolicy: Never
        name: worker
status:
  conditions:
  - lastTransitionTime: '2027-01-02T17:50:46Z'
    message: 'rolling out revision 6a44c6bb: waiting for 1 new pod to become available'
    observedGeneration: 2
    reason: RollingOut
    status: 'False'
    type: Ready
  - lastTransitionTime: '2027-01-02T17:50:46Z'
    message: 'rolling out revision 6a44c6bb: waiting for 1 new pod to become available'
    observedGeneration: 2
    reason: RollingOut
    status: 'True'
    type: Reconciling
  - lastTransitionTime: '2027-01-02T17:50:26Z'
    message: the queue is being read
    observedGeneration: 2
    reason: Reachable
    status: 'True'
    type: SourceReachable
  - lastTransitionTime: '2027-01-02T17:50:26Z'
    message: the size follows the load
    observedGeneration: 2
    reason: Automatic
    status: 'False'
    type: ScalingLimited
  - lastTransitionTime: '2027-01-02T17:50:26Z'
    message: no worker has been seen to drain badly
    observedGeneration: 2
    reason: NoProblemSeen
    status: 'True'
    type: DrainHealthy
  currentRevision: 2b7eb046
  desiredReplicas: 2
  explanation: '0 waiting and 2 running at 10m (a guess) a job, to start within 30s; 1 a pod: 2 pods'
  load:
    arrivalRate: '0.0824'
    oldestWait: 0s
    running: 2
    startupTime: 2s
    waiting: 0
  observedGeneration: 2
  readyReplicas: 2
  replicas: 2
  selector: workerpool.dev/pool=synced
  terminatingReplicas: 0
  updateRevision: 6a44c6bb
  updatedReplicas: 0
