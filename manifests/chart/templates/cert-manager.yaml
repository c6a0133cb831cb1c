{{- if eq .Values.tls.mode "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-webhook") | nindent 2 }}
spec:
  secretName: {{ include "nodereserve.mountedSecret" . }}
  dnsNames:
    - reserve-webhook.{{ .Release.Namespace }}.svc
  duration: 2160h
  renewBefore: 720h
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    {{- .Values.tls.issuerRef | default (dict "kind" "Issuer" "name" "reserve-webhook-ca") | toYaml | nindent 4 }}
{{- if not .Values.tls.issuerRef }}
---
# A self-signed leaf would be its own caBundle, and each renewal would fail requests until the
# kubelet had mounted it. A CA whose key never changes keeps both the old leaf and the new one valid.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-webhook-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: reserve-webhook-ca
  secretName: reserve-webhook-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: reserve-webhook-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-webhook-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-webhook-ca") | nindent 2 }}
spec:
  ca:
    secretName: reserve-webhook-ca
{{- end }}
{{- end }}
