# The operator and a pool in one Application. The chart is wave 0 and the pool is wave 1, so the pool is
# applied once the operator is healthy. It needs no ignoreDifferences.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: reports
  namespace: argocd
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: reports
  sources:
    - repoURL: https://git.example.com/workerpool.git
      targetRevision: main
      path: charts/workerpool
      helm:
        releaseName: workerpool
        valuesObject:
          image: {repository: registry.example.com/workerpool}
          replicas: 2
          watchNamespaces: [reports]
    - repoURL: https://git.example.com/workerpool.git
      targetRevision: main
      path: examples/kustomize/production
      kustomize:
        patches:
          - target: {kind: WorkerPool}
            patch: |
              apiVersion: workerpool.dev/v1alpha1
              kind: WorkerPool
              metadata:
                name: any
                annotations:
                  argocd.argoproj.io/sync-wave: "1"
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
