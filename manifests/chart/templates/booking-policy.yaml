# A template's drain is its author's consent to evictions, and a decision names who made it.
# It is installed either way, so that nothing can be lying in wait when bookings are turned on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-bookings") | nindent 2 }}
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
        operations: [CREATE, UPDATE]
        resources: [bookingpolicies, bookingdecisions]
        scope: "*"
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != {{ printf "system:serviceaccount:%s:reserve-webhook" .Release.Namespace | toJson }}
  variables:
    - name: written
      expression: 'oldObject == null ? [dyn(object)] : [dyn(oldObject), dyn(object)]'
  validations:
    - expression: >-
        !variables.written.exists(it, it.?spec.?template.?drain.hasValue())
        || authorizer.group("").resource("pods").subresource("eviction").check("create").allowed()
      reason: Forbidden
      message: a policy with template.drain lets tenants have pods evicted, so writing it needs the right to create pods/eviction in every namespace
    - expression: >-
        !variables.written.exists(it, it.?spec.?template.?drain.?stopNotebooks.orValue(false))
        || authorizer.group("kubeflow.org").resource("notebooks").check("patch").allowed()
      reason: Forbidden
      message: template.drain.stopNotebooks needs the right to patch notebooks in every namespace, which the ClusterRole nodereserve-stop-notebooks has
    - expression: >-
        !variables.written.exists(it, it.?spec.?template.?drain.?requeueJobs.orValue(false))
        || authorizer.group("kueue.x-k8s.io").resource("workloads").check("patch").allowed()
      reason: Forbidden
      message: template.drain.requeueJobs needs the right to patch workloads in every namespace, which the ClusterRole nodereserve-requeue-jobs has
    # Whoever may act as anyone may also restore what others decided.
    - expression: >-
        request.resource.resource != "bookingdecisions"
        || dyn(object).?spec.?by.orValue("") == request.userInfo.username
        || authorizer.group("").resource("users").check("impersonate").allowed()
      reason: Forbidden
      message: spec.by has to be your own user name, unless you may impersonate users
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-bookings") | nindent 2 }}
spec:
  policyName: nodereserve-bookings
  validationActions: [Deny]
