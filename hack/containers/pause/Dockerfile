# Holds a pod's namespaces, on a node that cannot pull Kubernetes' own pause image.
ARG BASE_IMAGE=busybox:1
FROM ${BASE_IMAGE}
USER 65535:65535
CMD ["sleep", "infinity"]
