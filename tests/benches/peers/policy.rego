# The least that OPA must do in our place: one toleration for Spark executors, and a refusal of others that have it.
package system

review := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}

allowed := {"uid": input.request.uid, "allowed": true}

toleration := {"key": "nodereserve.dev/reserved", "operator": "Equal", "value": "spark", "effect": "NoSchedule"}

operations := [{"op": "add", "path": "/spec/tolerations/-", "value": toleration}]

is_executor if {
	startswith(input.request.namespace, "spark")
	input.request.object.metadata.labels["spark-role"] == "executor"
}

response := object.union(allowed, {"patchType": "JSONPatch", "patch": base64.encode(json.marshal(operations))}) if is_executor else := allowed

main := object.union(review, {"response": response})

default is_stranger := false

is_stranger if {
	not is_executor
	some own in input.request.object.spec.tolerations
	object.get(own, "key", "") in {"", toleration.key}
}

verdict := object.union(review, {"response": {"uid": input.request.uid, "allowed": is_stranger == false}})
