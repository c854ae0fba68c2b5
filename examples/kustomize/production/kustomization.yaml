apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: reports, newName: registry.example.com/reports, newTag: "1.5"}
# JSON patches, because a strategic merge would replace a custom resource's whole list of containers.
patches:
  - target: {kind: WorkerPool, name: reports}
    patch: |
      - {op: replace, path: /spec/scaling/maxReplicas, value: 200}
      - {op: add, path: /spec/template/spec/containers/0/resources, value: {requests: {cpu: 500m}}}
