# Where a pool names ConfigMaps and Secrets, so that generated names reach it and a new setting rolls out.
# For another kind of source, replace redisStreams.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: WorkerPool, path: spec/source/redisStreams/urlFrom/configMapKeyRef/name}
      - {kind: WorkerPool, path: spec/template/spec/containers/env/valueFrom/configMapKeyRef/name}
      - {kind: WorkerPool, path: spec/template/spec/containers/envFrom/configMapRef/name}
      - {kind: WorkerPool, path: spec/template/spec/volumes/configMap/name}
  - kind: Secret
    fieldSpecs:
      - {kind: WorkerPool, path: spec/source/redisStreams/urlFrom/secretKeyRef/name}
      - {kind: WorkerPool, path: spec/source/redisStreams/passwordFrom/secretKeyRef/name}
      - {kind: WorkerPool, path: spec/template/spec/containers/env/valueFrom/secretKeyRef/name}
      - {kind: WorkerPool, path: spec/template/spec/containers/envFrom/secretRef/name}
      - {kind: WorkerPool, path: spec/template/spec/volumes/secret/secretName}
