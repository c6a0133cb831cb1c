{{/*
The CEL that decides which requests reach the webhook. Values enter it only through toJson,
whose strings and lists are CEL literals, so no value can change an expression's shape.
*/}}

{{/* Exempt prefixes. Whole names go in a namespaceSelector, which costs the API server far less. */}}
{{- define "nodereserve.cel.notExempt" -}}
{{- $tests := list }}
{{- range include "nodereserve.exemptNamespaces" . | splitList "," }}
{{- if hasSuffix "*" . }}
{{- $tests = append $tests (printf "!request.namespace.startsWith(%s)" (trimSuffix "*" . | toJson)) }}
{{- end }}
{{- end }}
{{- join "\n&& " $tests }}
{{- end }}

{{/*
The request could put a pod on a held node: it creates the pod with a nodeName, or gives an
unscheduled pod a toleration. Takes the test that `key`, the toleration's key, must pass.
*/}}
{{- define "nodereserve.cel.wayIn" -}}
(object.spec.?nodeName.orValue("") == ""
  ? object.spec.?tolerations.orValue([])
      .filter(t, t.?effect.orValue("") in ["", "NoSchedule"])
      .filter(t, request.operation == "CREATE" || !(t in oldObject.spec.?tolerations.orValue([])))
      .map(t, t.?key.orValue(""))
      .exists(key, {{ . }})
  : request.operation == "CREATE")
{{- end }}

{{/* A reservation's taint may have any key outside node.kubernetes.io/, or be the cordon. */}}
{{- define "nodereserve.cel.anyWayIn" -}}
{{ include "nodereserve.cel.wayIn" `key == "node.kubernetes.io/unschedulable" || !key.startsWith("node.kubernetes.io/")` }}
{{- end }}

{{/* The keys known without reading a reservation: none at all, the cordon's, ours, and taintKeys. */}}
{{- define "nodereserve.cel.knownWayIn" -}}
{{- $keys := concat (list "" "node.kubernetes.io/unschedulable") .Values.taintKeys -}}
{{ include "nodereserve.cel.wayIn" (printf `key.startsWith("nodereserve.dev/") || key in %s` (toJson $keys)) }}
{{- end }}

{{- define "nodereserve.cel.daemonSetPod" -}}
(request.userInfo.username in {{ toJson .Values.daemonSetControllerUsers }}
  && object.metadata.?ownerReferences.orValue([]).exists(owner,
    owner.apiVersion == "apps/v1" && owner.kind == "DaemonSet" && owner.?controller.orValue(false)))
{{- end }}

{{- define "nodereserve.cel.mirrorPod" -}}
("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({})
  && request.userInfo.username == "system:node:" + object.spec.?nodeName.orValue(""))
{{- end }}

{{/* Pods that the webhook itself may need before it can run: the network, DNS, the control plane. */}}
{{- define "nodereserve.cel.neededToStart" -}}
(object.spec.?hostNetwork.orValue(false)
  || object.spec.?priorityClassName.orValue("") in ["system-cluster-critical", "system-node-critical"]
  || {{ include "nodereserve.cel.daemonSetPod" . | indent 2 | trim }}
  || {{ include "nodereserve.cel.mirrorPod" . | indent 2 | trim }})
{{- end }}

{{/* The only requests that are refused while the webhook is down. */}}
{{- define "nodereserve.cel.failsClosed" -}}
{{ include "nodereserve.cel.knownWayIn" . }}
&& !{{ include "nodereserve.cel.neededToStart" . }}
{{- end }}

{{/* One condition, and not two: the API server evaluates all of a hook's, but stops early within one. */}}
{{- define "nodereserve.cel.failsOpen" -}}
{{ include "nodereserve.cel.anyWayIn" . }}
&& !({{ include "nodereserve.cel.failsClosed" . | indent 2 | trim }})
{{- end }}

{{- define "nodereserve.cel.notTheScheduler" -}}
request.userInfo.username != "system:kube-scheduler"
{{- end }}
