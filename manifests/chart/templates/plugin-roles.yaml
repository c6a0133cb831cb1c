{{- define "nodereserve.viewerRules" -}}
- apiGroups: [nodereserve.dev]
  resources: [bookingdecisions, bookingpolicies, bookings, nodereservations, usagerecords]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events, namespaces, nodes, persistentvolumes, pods]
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
- apiGroups: [kubeflow.org]
  resources: [notebooks, workspaces]
  verbs: [list]
- apiGroups: [apps]
  resources: [deployments, statefulsets]
  verbs: [list]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [list]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get]
- apiGroups: [storage.k8s.io]
  resources: [csinodes, storageclasses]
  verbs: [list]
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
{{- if include "nodereserve.kueue" . }}
- apiGroups: [kueue.x-k8s.io]
  resources: [topologies, workloads]
  verbs: [get, list]
{{- include "nodereserve.jobOwnerRules" . | nindent 0 }}
{{- end }}
{{- end }}
{{- define "nodereserve.jobOwnerRules" -}}
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [list]
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [list]
{{- end }}
{{- define "nodereserve.requeueJobsRules" -}}
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [get, list, patch]
{{ include "nodereserve.jobOwnerRules" . }}
{{- end }}
{{- define "nodereserve.stopNotebooksRules" -}}
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get]
- apiGroups: [kubeflow.org]
  resources: [notebooks, workspaces]
  verbs: [get, patch]
{{- end }}
{{- if .Values.pluginRoles }}
# For `calendar`, `status`, `usage`, `explain` and `offer`. It reads no pod: a tenant has that right in their own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-tenant") | nindent 2 }}
rules:
  - apiGroups: [nodereserve.dev]
    resources: [bookingpolicies, nodereservations, usagerecords]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [nodereserve]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodereservations.nodereserve.dev]
    verbs: [get]
  # It says whether a controller runs, and how long it has watched usage. A ClusterRole cannot name
  # a namespace, so this also reads a Lease of the same name in any other.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [reserve-controller]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-viewer") | nindent 2 }}
rules:
  {{- include "nodereserve.viewerRules" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-operator") | nindent 2 }}
rules:
  {{- include "nodereserve.viewerRules" . | nindent 2 }}
  - apiGroups: [nodereserve.dev]
    resources: [bookingpolicies, nodereservations]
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
# For `drain --stop-notebooks`. Whoever may patch a notebook can run code as its owner.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-stop-notebooks") | nindent 2 }}
rules:
  {{- include "nodereserve.stopNotebooksRules" . | nindent 2 }}
---
{{- if include "nodereserve.kueue" . }}
# For `drain --requeue-jobs`. Whoever may patch a Workload can stop its job, past any budget.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-requeue-jobs") | nindent 2 }}
rules:
  {{- include "nodereserve.requeueJobsRules" . | nindent 2 }}
---
{{- end }}
{{- if include "nodereserve.bookings" . }}
# For `book` and `cancel`. Whoever has admin or edit in a namespace has it there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-booker") | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [nodereserve.dev]
    resources: [bookings]
    verbs: [get, list, watch, create, update, patch, delete]
---
# For `approve` and `deny`. It takes a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-approver") | nindent 2 }}
rules:
  - apiGroups: [nodereserve.dev]
    resources: [bookingpolicies, bookings]
    verbs: [get, list, watch]
  - apiGroups: [nodereserve.dev]
    resources: [bookingdecisions]
    verbs: [get, list, watch, create, delete]
---
{{- end }}
# For `verify`. Root on nodes, through the GPU driver's pods: bind it in their namespace only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-verify-exec") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
---
# For `verify --probe`. Root on nodes, where privileged pods are allowed: bind it in one namespace only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-verify-probe") | nindent 2 }}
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
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-usage") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes/proxy]
    verbs: [get]
{{- end }}
