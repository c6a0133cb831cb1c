# A stored drain evicts with the controller's rights, so writing one takes the same rights.
# It is installed either way, so that none can be lying in wait when scheduledDrain is turned on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-drain") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelled out, or a server-side apply conflicts with them.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [nodereserve.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodereservations, nodereservations/status]
        scope: "*"
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != {{ printf "system:serviceaccount:%s:reserve-webhook" .Release.Namespace | toJson }}
  variables:
    - name: old
      expression: 'oldObject == null ? dyn({}) : dyn(oldObject)'
    - name: new
      expression: 'object == null ? dyn({}) : dyn(object)'
    - name: written
      expression: 'object == null ? [] : [variables.old, variables.new]'
    - name: mayEvict
      expression: authorizer.group("").resource("pods").subresource("eviction").check("create").allowed()
  validations:
    - expression: '!variables.written.exists(it, it.?spec.?drain.hasValue()) || variables.mayEvict'
      reason: Forbidden
      message: a reservation with spec.drain has pods evicted, so writing it needs the right to create pods/eviction in every namespace
    - expression: >-
        !variables.written.exists(it, it.?spec.?drain.?stopNotebooks.orValue(false))
        || authorizer.group("kubeflow.org").resource("notebooks").check("patch").allowed()
      reason: Forbidden
      message: spec.drain.stopNotebooks needs the right to patch notebooks in every namespace, which the ClusterRole nodereserve-stop-notebooks has
    - expression: >-
        !variables.written.exists(it, it.?spec.?drain.?requeueJobs.orValue(false))
        || authorizer.group("kueue.x-k8s.io").resource("workloads").check("patch").allowed()
      reason: Forbidden
      message: spec.drain.requeueJobs needs the right to patch workloads in every namespace, which the ClusterRole nodereserve-requeue-jobs has
    # Else a notice could be forged before someone else adds the drain.
    - expression: >-
        size(variables.new.?status.?told.orValue([])) == 0
        || variables.new.status.told == variables.old.?status.?told.orValue([])
        || variables.mayEvict
      reason: Forbidden
      message: status.told decides when pods are evicted, so writing it needs the right to create pods/eviction in every namespace
    {{- if include "nodereserve.evicts" . }}
    # A rule also goes when its reservation does, loses a node, or ends sooner. Long lists of names cost too much to compare.
    - expression: >-
        !variables.old.?spec.?protect.hasValue()
        || (object != null
          && oldObject.spec.protect.all(rule, rule in object.spec.?protect.orValue([]))
          && (!has(object.spec.endTime) || timestamp(object.spec.endTime) >= timestamp(oldObject.spec.?endTime.orValue("9999-01-01T00:00:00Z")))
          && object.spec.?repeat == oldObject.spec.?repeat
          && variables.new.?status.?members == variables.old.?status.?members
          && (object.spec.nodes == oldObject.spec.nodes
            || (has(oldObject.spec.nodes.names) && size(oldObject.spec.nodes.names) <= 100
              && sets.contains(object.spec.nodes.?names.orValue([]), oldObject.spec.nodes.names))))
        || variables.mayEvict
      reason: Forbidden
      message: this takes a protect rule away from some pods, which a stored drain could then evict, so it needs the right to create pods/eviction in every namespace
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-drain") | nindent 2 }}
spec:
  policyName: nodereserve-drain
  validationActions: [Deny]
