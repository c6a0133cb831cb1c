apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-webhook") | nindent 2 }}
spec:
  # Neither a lone replica nor a broken one may hold up a node's drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "nodereserve.selector" . | nindent 6 }}
{{- if hasPrefix "system-" (.Values.priorityClassName | default "") }}
---
# Some clusters, such as GKE, allow a system priority class only where a quota covers it.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-webhook") | nindent 2 }}
spec:
  hard:
    pods: "100"
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ .Values.priorityClassName }}]
{{- end }}
