{{- if (.Values.grafanaDashboard).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodereserve.metadata" (list . "nodereserve-dashboard") | nindent 2 }}
    {{- .Values.grafanaDashboard.labels | default (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  nodereserve.json: |
    {{- .Files.Get "dashboard.json" | trim | nindent 4 }}
{{- end }}
