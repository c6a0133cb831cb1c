# The least that OPA must do in our place: one toleration for Spark executors.
package system

review := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}

allowed := {"uid": input.request.uid, "allowed": true}

toleration := {"key": "nodereserve.dev/reserved", "operator": "Equal", "value": "spark", "effect": "NoSchedule"}

operations := [{"op": "add", "path": "/spec/tolerations/-", "value": toleration}]

response := object.union(allowed, {"patchType": "JSONPatch", "patch": base64.encode(json.marshal(operations))}) if {
	startswith(input.request.namespace, "spark")
	input.request.object.metadata.labels["spark-role"] == "executor"
} else := allowed

main := object.union(review, {"response": response})
