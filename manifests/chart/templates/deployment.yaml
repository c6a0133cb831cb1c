{{- $host := ternary "[::]" .Values.bindHost (eq .Values.bindHost "::") }}
{{- $secret := include "nodereserve.mountedSecret" . }}
{{- $notices := (.Values.notices).urlSecret }}
{{- $board := .Values.board | default dict }}
{{- $boardPort := $board.port | default 8081 | int }}
{{- $tolerations := .Values.tolerations | default list }}
{{- if .Values.tolerateReservedNodes }}
{{- range without (prepend .Values.taintKeys "nodereserve.dev/reserved" | uniq) "nodereserve.dev/closed" }}
{{- $tolerations = append $tolerations (dict "key" . "operator" "Exists" "effect" "NoSchedule") }}
{{- end }}
{{- end }}
{{- if eq (int .Values.port) (int .Values.adminPort) }}
{{- fail "port and adminPort must differ" }}
{{- end }}
{{- if and $board.enabled (has $boardPort (list (int .Values.port) (int .Values.adminPort))) }}
{{- fail "board.port must differ from port and adminPort" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-webhook") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "nodereserve.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "nodereserve.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: reserve-webhook
      enableServiceLinks: false
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      # The shutdown delay, 10 s to drain, and 5 s to spare.
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 15 }}
      # No runAsUser: the image names a numeric user, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # A preference, so that a cluster with room on one node only can still run and roll both.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "nodereserve.selector" . | nindent 14 }}
      {{- with $tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: webhook
          image: {{ include "nodereserve.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --listen={{ $host }}:{{ .Values.port }}
            - --admin-listen={{ $host }}:{{ .Values.adminPort }}
            {{- if $secret }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
            - --namespace={{ .Release.Namespace }}
            - {{ print "--exempt-namespaces=" (include "nodereserve.exemptNamespaces" .) | quote }}
            - {{ print "--daemonset-controller-users=" (join "," .Values.daemonSetControllerUsers) | quote }}
            {{- with .Values.kubeSchedulers }}
            - {{ print "--kube-schedulers=" (join "," .) | quote }}
            {{- end }}
            {{- if include "nodereserve.evicts" . }}
            - --scheduled-drain
            {{- end }}
            {{- if include "nodereserve.kueue" . }}
            - --kueue
            {{- end }}
            {{- if include "nodereserve.bookings" . }}
            - --bookings
            {{- end }}
            - --time-zone={{ .Values.timeZone | default "UTC" }}
            - --ledger-keep-days={{ (.Values.ledger).keepDays | default 800 }}
            {{- if $board.enabled }}
            - --board-listen={{ $host }}:{{ $boardPort }}
            {{- if $board.details }}
            - --board-details
            {{- end }}
            {{- end }}
            {{- if $notices }}
            - --notice-url-file=/notices/url
            {{- if .Values.notices.privateCA }}
            - --notice-ca-file=/notices/ca.crt
            {{- end }}
            {{- with .Values.notices.proxy }}
            - {{ printf "--notice-proxy=%s" . | quote }}
            {{- end }}
            {{- end }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
          ports:
            - name: https
              containerPort: {{ .Values.port }}
            - name: admin
              containerPort: {{ .Values.adminPort }}
            {{- if $board.enabled }}
            - name: board
              containerPort: {{ $boardPort }}
            {{- end }}
          # Allows five minutes for an API server that is itself just starting.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- if or $secret $notices }}
          volumeMounts:
            {{- if $secret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if $notices }}
            - {name: notices, mountPath: /notices, readOnly: true}
            {{- end }}
      volumes:
        {{- if $secret }}
        - name: tls
          secret:
            secretName: {{ $secret | quote }}
        {{- end }}
        {{- if $notices }}
        - name: notices
          secret:
            secretName: {{ $notices | quote }}
            # A missing Secret must not keep the webhook from starting.
            optional: true
        {{- end }}
          {{- end }}
