image:
  repository: reserve-webhook
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Pods in these namespaces are never judged. A trailing * matches any suffix.
# The release's own namespace is always added.
exemptNamespaces: [kube-system, gpu-operator, nvidia-gpu-operator]

# auto, true or false. On OpenShift, openshift-* is exempt too. Elsewhere it must not be,
# since a tenant could choose such a name. auto asks the cluster, which `helm template` cannot.
openshift: auto

# The keys of reservations' taints, other than nodereserve.dev/*. A pod that tolerates a key
# that is missing here is still judged, but gets in while the webhook is down.
taintKeys: []

# Who creates DaemonSet pods. An ownerReference alone proves nothing: anyone can write one.
daemonSetControllerUsers:
  - system:serviceaccount:kube-system:daemon-set-controller
  - system:kube-controller-manager

# Further scheduler names that are kube-scheduler, and so preempt borrowers, such as JupyterHub's
# RELEASE-user-scheduler. default-scheduler and GKE's optimize-utilization scheduler are known.
kubeSchedulers: []

# The priority of the class nodereserve-borrower. Below -10, the cluster autoscaler adds no node for a
# Pending borrower and keeps none for a running one. To change it, delete the class and then upgrade.
borrowerPriority: -5

timeoutSeconds: 2

# Gives the controller the right to evict, and to stop notebooks, for `kubectl reserve drain --at`.
scheduledDrain:
  enabled: false

# Gives the controller the right to keep reservations' queues in Kueue, and to requeue its jobs.
kueue:
  enabled: false

# Lets tenants book the pools that you offer. The controller may then make and delete reservations.
bookings:
  enabled: false

# The zone whose days the ledger and the board have, such as Europe/Berlin.
timeZone: UTC

ledger:
  # UsageRecords that are older are removed.
  keepDays: 800

# The calendar as a web page, on the Service reserve-board. It has no login of its own.
board:
  enabled: false
  # Whether it shows reasons, contacts and the names of nodes too.
  details: false
  port: 8081

notices:
  # A Secret whose key `url` is a Slack or Mattermost hook, to which the controller posts.
  urlSecret: ""
  # Whether that Secret also has `ca.crt`, for a server that no public CA has signed.
  privateCA: false
  # The proxy through which the receiver is reached, such as http://proxy.example.org:3128.
  proxy: ""

tls:
  # self-managed, cert-manager or existing-secret.
  mode: self-managed
  # cert-manager only: {name, kind, group}. Empty makes a private CA in the release's namespace.
  issuerRef: {}
  # existing-secret only: a Secret with tls.crt and tls.key, and the PEM text of its CA.
  secretName: ""
  caBundle: ""

replicas: 2
# 0.0.0.0, or :: where pods have IPv6 addresses.
bindHost: 0.0.0.0
# The API server must be able to reach this port on the pods.
port: 8443
adminPort: 8080
# How long a stopping replica keeps serving, so that API servers learn of it first.
shutdownDelaySeconds: 5

log:
  level: info
  format: json

# No CPU limit: throttling would add to the latency of every pod's creation.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 256Mi

priorityClassName: system-cluster-critical

# Tolerate nodereserve.dev/reserved and taintKeys, so that the webhook can start when every
# worker is reserved. Closed nodes are never tolerated, or a drain could not get rid of it.
tolerateReservedNodes: true
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  - {key: CriticalAddonsOnly, operator: Exists}
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
podAnnotations: {}
podLabels: {}

# The ClusterRoles for people who use the plugin. The chart binds them to nobody.
pluginRoles: true

# Both need the Prometheus Operator's CRDs. The rules expect the ServiceMonitor's job label.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# dashboard.json in a ConfigMap, for Grafana's sidecar. Its panel of busy GPUs needs prometheusRule.
grafanaDashboard:
  enabled: false
  # Empty means grafana_dashboard: "1".
  labels: {}
