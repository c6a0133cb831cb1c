{{/*
Object names are fixed, whatever the release is called: the webhook and the plugin look them up,
and a cluster has room for one installation only.
*/}}

{{- define "nodereserve.selector" -}}
app.kubernetes.io/name: reserve-webhook
{{- end }}

{{- define "nodereserve.labels" -}}
{{ include "nodereserve.selector" . }}
app.kubernetes.io/part-of: nodereserve
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of a namespaced object. Takes (list $ NAME). */}}
{{- define "nodereserve.metadata" -}}
name: {{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "nodereserve.labels" (first .) | nindent 2 }}
{{- end }}

{{/* The metadata of a cluster-scoped object. Takes (list $ NAME). */}}
{{- define "nodereserve.clusterMetadata" -}}
name: {{ last . }}
labels:
  {{- include "nodereserve.labels" (first .) | nindent 2 }}
{{- end }}

{{- define "nodereserve.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The one comma list behind the webhook's flag, the hooks' conditions and the plugin's annotation. */}}
{{- define "nodereserve.exemptNamespaces" -}}
{{- $exempt := append .Values.exemptNamespaces .Release.Namespace }}
{{- $openshift := toString .Values.openshift }}
{{- if or (eq $openshift "true") (and (eq $openshift "auto") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
{{- $exempt = append $exempt "openshift-*" }}
{{- end }}
{{- $exempt | uniq | join "," }}
{{- end }}

{{/* The Secret to mount. Empty when the webhook keeps its own certificates. */}}
{{- define "nodereserve.mountedSecret" -}}
{{- if eq .Values.tls.mode "cert-manager" }}reserve-webhook-cert{{ else }}{{ .Values.tls.secretName }}{{ end }}
{{- end }}

{{/* Not empty if the controller may evict. `helm upgrade --reuse-values` leaves new values out altogether. */}}
{{- define "nodereserve.evicts" -}}
{{- if (.Values.scheduledDrain).enabled }}true{{ end }}
{{- end }}

{{- define "nodereserve.bookings" -}}
{{- if (.Values.bookings).enabled }}true{{ end }}
{{- end }}

{{- define "nodereserve.kueue" -}}
{{- if (.Values.kueue).enabled }}true{{ end }}
{{- end }}
