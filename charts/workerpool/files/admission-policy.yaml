# Holds a ReplicaSet back from a pod that the operator is about to stop with a longer grace period than the pod's own.
# It applies only to pods with this label, which they get just before they are stopped.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stopping.workerpool.dev
spec:
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: workerpool.dev/stopping, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
  validations:
    # A ReplicaSet sends no options. The operator, kubectl and garbage collection all name a propagation policy.
    # Of a terminating pod, only its final removal passes too: the kubelet's has preconditions, and a forced one no
    # grace. A ReplicaSet's DELETE that was already under way has had the pod's own period filled in, and would cut it short.
    - expression: >-
        has(request.options.propagationPolicy) || has(oldObject.metadata.deletionTimestamp) && (
          has(request.options.preconditions) || has(request.options.gracePeriodSeconds) &&
          request.options.gracePeriodSeconds == 0 && oldObject.spec.terminationGracePeriodSeconds != 0)
      message: its WorkerPool is about to stop it with a longer grace period. If that pool is gone, remove the label workerpool.dev/stopping
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: stopping.workerpool.dev
spec:
  policyName: stopping.workerpool.dev
  validationActions: [Deny]
