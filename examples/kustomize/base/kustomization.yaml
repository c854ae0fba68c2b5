apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workerpool.yaml]
configurations: [references.yaml]
configMapGenerator:
  - name: reports
    literals: ["REDIS_URL=redis://redis:6379", STREAM=reports]
