{{/* One webhook. Takes a dict of root, name, path, failurePolicy, operations, resources and conditions. */}}
{{- define "nodereserve.hook" -}}
- name: {{ .name }}.nodereserve.dev
  failurePolicy: {{ .failurePolicy }}
  {{- with .reinvocationPolicy }}
  reinvocationPolicy: {{ . }}
  {{- end }}
  timeoutSeconds: {{ .root.Values.timeoutSeconds }}
  sideEffects: {{ if eq .path "/validate" }}NoneOnDryRun{{ else }}None{{ end }}
  admissionReviewVersions: [v1]
  clientConfig:
    {{- /* Absent rather than empty, or each apply would blank the bundle that was injected. */}}
    {{- with .root.Values.tls.caBundle }}
    caBundle: {{ b64enc . }}
    {{- end }}
    service:
      name: reserve-webhook
      namespace: {{ .root.Release.Namespace | quote }}
      path: {{ .path }}
      port: 443
  rules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [{{ .operations }}]
      resources: [{{ .resources }}]
      scope: "*"
  {{- if .conditions }}
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
          {{- range include "nodereserve.exemptNamespaces" .root | splitList "," }}
          {{- if not (hasSuffix "*" .) }}
          - {{ quote . }}
          {{- end }}
          {{- end }}
  {{- end }}
  {{- $conditions := .conditions | default list }}
  {{- if not (include "nodereserve.cel.notExempt" .root) }}
  {{- $conditions = without $conditions "notExempt" }}
  {{- end }}
  {{- with $conditions }}
  matchConditions:
    {{- range . }}
    - name: {{ kebabcase . }}
      expression: |-
        {{- include (print "nodereserve.cel." .) $.root | nindent 8 }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "nodereserve.injectCA" -}}
cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/reserve-webhook
{{- end }}

{{/* Without this, AKS edits the hooks' namespace selectors, and the next server-side apply conflicts. */}}
{{- define "nodereserve.noEnforcer" -}}
admissions.enforcer/disabled: "true"
{{- end }}
