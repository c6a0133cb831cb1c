{{- $certManager := eq .Values.tls.mode "cert-manager" }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve") | nindent 2 }}
    {{- include "nodereserve.noEnforcer" . | nindent 4 }}
  annotations:
    {{- include "nodereserve.noEnforcer" . | nindent 4 }}
    {{- if $certManager }}
    {{- include "nodereserve.injectCA" . | nindent 4 }}
    {{- end }}
webhooks:
  {{- include "nodereserve.hook" (dict "root" . "name" "mutate" "path" "/mutate"
        "failurePolicy" "Ignore" "reinvocationPolicy" "IfNeeded"
        "operations" "CREATE" "resources" "pods"
        "conditions" (list "notExempt")) | nindent 2 }}
  # Taints a node as it registers, before the scheduler can see it bare.
  {{- include "nodereserve.hook" (dict "root" . "name" "nodes" "path" "/mutate"
        "failurePolicy" "Ignore"
        "operations" "CREATE" "resources" "nodes") | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve") | nindent 2 }}
    {{- include "nodereserve.noEnforcer" . | nindent 4 }}
  annotations:
    {{- include "nodereserve.noEnforcer" . | nindent 4 }}
    # The plugin learns from these how the webhook was installed. Editing them changes no hook.
    nodereserve.dev/namespace: {{ .Release.Namespace | quote }}
    nodereserve.dev/exempt-namespaces: {{ include "nodereserve.exemptNamespaces" . | quote }}
    nodereserve.dev/kube-schedulers: {{ join "," .Values.kubeSchedulers | quote }}
    nodereserve.dev/schema-revision: "3"
    nodereserve.dev/scheduled-drain: {{ include "nodereserve.evicts" . | default "false" | quote }}
    nodereserve.dev/kueue: {{ include "nodereserve.kueue" . | default "false" | quote }}
    nodereserve.dev/bookings: {{ include "nodereserve.bookings" . | default "false" | quote }}
    nodereserve.dev/taint-keys: {{ join "," .Values.taintKeys | quote }}
    {{- if $certManager }}
    {{- include "nodereserve.injectCA" . | nindent 4 }}
    {{- end }}
webhooks:
  # `closed` and `open` get the same verdicts and never both match. They differ during an outage.
  {{- include "nodereserve.hook" (dict "root" . "name" "closed" "path" "/validate"
        "failurePolicy" "Fail"
        "operations" "CREATE, UPDATE" "resources" "pods"
        "conditions" (list "notExempt" "failsClosed")) | nindent 2 }}
  {{- include "nodereserve.hook" (dict "root" . "name" "open" "path" "/validate"
        "failurePolicy" "Ignore"
        "operations" "CREATE, UPDATE" "resources" "pods"
        "conditions" (list "notExempt" "failsOpen")) | nindent 2 }}
  {{- include "nodereserve.hook" (dict "root" . "name" "bindings" "path" "/validate"
        "failurePolicy" "Ignore"
        "operations" "CREATE" "resources" "pods/binding, bindings"
        "conditions" (list "notExempt" "notTheScheduler")) | nindent 2 }}
