apiVersion: v1
kind: Service
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-webhook") | nindent 2 }}
spec:
  selector:
    {{- include "nodereserve.selector" . | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: admin
      port: 8080
      targetPort: admin
{{- if (.Values.board).enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-board") | nindent 2 }}
spec:
  selector:
    {{- include "nodereserve.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 80
      targetPort: board
{{- end }}
