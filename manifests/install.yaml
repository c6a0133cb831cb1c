# Generated from manifests/chart by scripts/render-manifests. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: nodereserve
  labels:
    app.kubernetes.io/part-of: nodereserve
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Some clusters, such as GKE, allow a system priority class only where a quota covers it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: reserve-webhook
  namespace: "nodereserve"
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
spec:
  hard:
    pods: "100"
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [system-cluster-critical]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reserve-webhook
  namespace: "nodereserve"
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
spec:
  # Neither a lone replica nor a broken one may hold up a node's drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: reserve-webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reserve-webhook
  namespace: "nodereserve"
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodereserve-viewer
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [nodereserve.dev]
    resources: [nodereservations]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumes, pods]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceslices]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [nodereserve]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodereservations.nodereserve.dev]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [reserve-controller]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodereserve-operator
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [nodereserve.dev]
    resources: [nodereservations]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumes, pods]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceslices]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [nodereserve]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodereservations.nodereserve.dev]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [reserve-controller]
    verbs: [get]
  - apiGroups: [nodereserve.dev]
    resources: [nodereservations]
    verbs: [create, update, patch, delete]
  - apiGroups: [nodereserve.dev]
    resources: [nodereservations/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events, pods/eviction]
    verbs: [create]
---
# For `verify`. Root on nodes, through the GPU driver's pods: bind it in their namespace only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodereserve-verify-exec
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
---
# For `verify --probe`. Root on nodes, where privileged pods are allowed: bind it in one namespace only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodereserve-verify-probe
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, get]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
# For `blockers --usage`. Root on nodes: the kubelet's API can run commands in any container.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodereserve-usage
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [nodes/proxy]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reserve-webhook
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [nodereserve.dev]
    resources: [nodereservations]
    verbs: [get, list, watch]
  - apiGroups: [nodereserve.dev]
    resources: [nodereservations/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Pods are patched to give tolerations to admitted ones that missed them.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To ask whether the sender of a debug pod may patch nodes.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To keep its own caBundles right.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [nodereserve]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reserve-webhook
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: reserve-webhook
subjects:
  - kind: ServiceAccount
    name: reserve-webhook
    namespace: "nodereserve"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reserve-webhook
  namespace: "nodereserve"
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
# RBAC cannot limit `create` by name, so it has rules of its own.
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [reserve-controller]
    verbs: [get, patch, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [reserve-webhook-tls]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reserve-webhook
  namespace: "nodereserve"
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: reserve-webhook
subjects:
  - kind: ServiceAccount
    name: reserve-webhook
    namespace: "nodereserve"
---
apiVersion: v1
kind: Service
metadata:
  name: reserve-webhook
  namespace: "nodereserve"
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: reserve-webhook
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: admin
      port: 8080
      targetPort: admin
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reserve-webhook
  namespace: "nodereserve"
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: reserve-webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: reserve-webhook
        app.kubernetes.io/part-of: nodereserve
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: reserve-webhook
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      # The shutdown delay, 10 s to drain, and 5 s to spare.
      terminationGracePeriodSeconds: 20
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
              app.kubernetes.io/name: reserve-webhook
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
        - key: CriticalAddonsOnly
          operator: Exists
        - effect: NoSchedule
          key: nodereserve.dev/reserved
          operator: Exists
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: webhook
          image: "reserve-webhook:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - --listen=0.0.0.0:8443
            - --admin-listen=0.0.0.0:8080
            - --namespace=nodereserve
            - "--exempt-namespaces=kube-system,gpu-operator,nvidia-gpu-operator,nodereserve"
            - "--daemonset-controller-users=system:serviceaccount:kube-system:daemon-set-controller,system:kube-controller-manager"
            - --shutdown-delay=5s
            - --log-level=info
            - --log-format=json
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          ports:
            - name: https
              containerPort: 8443
            - name: admin
              containerPort: 8080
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
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 64Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: nodereserve
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
webhooks:
  - name: mutate.nodereserve.dev
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 2
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: reserve-webhook
        namespace: "nodereserve"
        path: /mutate
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: "*"
    matchConditions:
      - name: not-exempt
        expression: |-
          !(request.namespace in ["kube-system","gpu-operator","nvidia-gpu-operator","nodereserve"])
  # Taints a node as it registers, before the scheduler can see it bare.
  - name: nodes.nodereserve.dev
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: reserve-webhook
        namespace: "nodereserve"
        path: /mutate
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [nodes]
        scope: "*"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: nodereserve
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
  annotations:
    # The plugin learns from these how the webhook was installed. Editing them changes no hook.
    nodereserve.dev/namespace: "nodereserve"
    nodereserve.dev/exempt-namespaces: "kube-system,gpu-operator,nvidia-gpu-operator,nodereserve"
    nodereserve.dev/taint-keys: ""
webhooks:
  # `closed` and `open` get the same verdicts and never both match. They differ during an outage.
  - name: closed.nodereserve.dev
    failurePolicy: Fail
    timeoutSeconds: 2
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: reserve-webhook
        namespace: "nodereserve"
        path: /validate
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
        scope: "*"
    matchConditions:
      - name: not-exempt
        expression: |-
          !(request.namespace in ["kube-system","gpu-operator","nvidia-gpu-operator","nodereserve"])
      - name: fails-closed
        expression: |-
          (object.spec.?nodeName.orValue("") == ""
            ? object.spec.?tolerations.orValue([])
                .filter(t, t.?effect.orValue("") in ["", "NoSchedule"])
                .filter(t, request.operation == "CREATE" || !(t in oldObject.spec.?tolerations.orValue([])))
                .map(t, t.?key.orValue(""))
                .exists(key, key.startsWith("nodereserve.dev/") || key in ["","node.kubernetes.io/unschedulable"])
            : request.operation == "CREATE")
          && !(object.spec.?hostNetwork.orValue(false)
            || object.spec.?priorityClassName.orValue("") in ["system-cluster-critical", "system-node-critical"]
            || (request.userInfo.username in ["system:serviceaccount:kube-system:daemon-set-controller","system:kube-controller-manager"]
              && object.metadata.?ownerReferences.orValue([]).exists(owner,
                owner.apiVersion == "apps/v1" && owner.kind == "DaemonSet" && owner.?controller.orValue(false)))
            || ("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({})
              && request.userInfo.username == "system:node:" + object.spec.?nodeName.orValue("")))
  - name: open.nodereserve.dev
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: reserve-webhook
        namespace: "nodereserve"
        path: /validate
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
        scope: "*"
    matchConditions:
      - name: not-exempt
        expression: |-
          !(request.namespace in ["kube-system","gpu-operator","nvidia-gpu-operator","nodereserve"])
      - name: any-way-in
        expression: |-
          (object.spec.?nodeName.orValue("") == ""
            ? object.spec.?tolerations.orValue([])
                .filter(t, t.?effect.orValue("") in ["", "NoSchedule"])
                .filter(t, request.operation == "CREATE" || !(t in oldObject.spec.?tolerations.orValue([])))
                .map(t, t.?key.orValue(""))
                .exists(key, key == "node.kubernetes.io/unschedulable" || !key.startsWith("node.kubernetes.io/"))
            : request.operation == "CREATE")
      - name: fails-open
        expression: |-
          !((object.spec.?nodeName.orValue("") == ""
              ? object.spec.?tolerations.orValue([])
                  .filter(t, t.?effect.orValue("") in ["", "NoSchedule"])
                  .filter(t, request.operation == "CREATE" || !(t in oldObject.spec.?tolerations.orValue([])))
                  .map(t, t.?key.orValue(""))
                  .exists(key, key.startsWith("nodereserve.dev/") || key in ["","node.kubernetes.io/unschedulable"])
              : request.operation == "CREATE")
            && !(object.spec.?hostNetwork.orValue(false)
              || object.spec.?priorityClassName.orValue("") in ["system-cluster-critical", "system-node-critical"]
              || (request.userInfo.username in ["system:serviceaccount:kube-system:daemon-set-controller","system:kube-controller-manager"]
                && object.metadata.?ownerReferences.orValue([]).exists(owner,
                  owner.apiVersion == "apps/v1" && owner.kind == "DaemonSet" && owner.?controller.orValue(false)))
              || ("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({})
                && request.userInfo.username == "system:node:" + object.spec.?nodeName.orValue(""))))
  - name: bindings.nodereserve.dev
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: reserve-webhook
        namespace: "nodereserve"
        path: /validate
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/binding, bindings]
        scope: "*"
    matchConditions:
      - name: not-exempt
        expression: |-
          !(request.namespace in ["kube-system","gpu-operator","nvidia-gpu-operator","nodereserve"])
      - name: not-the-scheduler
        expression: |-
          request.userInfo.username != "system:kube-scheduler"
