{{- $selfManaged := eq .Values.tls.mode "self-managed" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-webhook") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "reserve-webhook") | nindent 2 }}
rules:
  # They are patched to keep the annotation of members, which a restore reads.
  - apiGroups: [nodereserve.dev]
    resources: [nodereservations]
    verbs: [get, list, watch, patch]
  - apiGroups: [nodereserve.dev]
    resources: [nodereservations/status]
    verbs: [patch]
  - apiGroups: [nodereserve.dev]
    resources: [usagerecords]
    verbs: [get, list, create, patch, delete]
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
  # To tell whose a pod is, and what it would lose.
  - apiGroups: [kubeflow.org]
    resources: [notebooks, workspaces]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  # To count the GPUs that DRA offers, and those that pods have claimed.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceslices]
    verbs: [list, watch]
  {{- if include "nodereserve.evicts" . }}
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  {{- include "nodereserve.stopNotebooksRules" . | nindent 2 }}
  {{- end }}
  {{- if include "nodereserve.kueue" . }}
  # RBAC cannot limit these to our own. The controller changes only those that have its label.
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues, resourceflavors]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [topologies, workloads]
    verbs: [list, watch]
  {{- include "nodereserve.requeueJobsRules" . | nindent 2 }}
  {{- end }}
  {{- if include "nodereserve.bookings" . }}
  - apiGroups: [nodereserve.dev]
    resources: [nodereservations]
    verbs: [create, delete]
  - apiGroups: [nodereserve.dev]
    resources: [bookingpolicies, bookings]
    verbs: [get, list, watch]
  - apiGroups: [nodereserve.dev]
    resources: [bookings/status]
    verbs: [patch]
  - apiGroups: [nodereserve.dev]
    resources: [bookingdecisions]
    verbs: [get, list, watch, create, delete]
  {{- end }}
  # To ask whether the sender of a debug pod may patch nodes.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- if $selfManaged }}
  # To keep its own caBundles right.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [nodereserve]
    verbs: [get, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "reserve-webhook") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: reserve-webhook
subjects:
  - kind: ServiceAccount
    name: reserve-webhook
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-webhook") | nindent 2 }}
# RBAC cannot limit `create` by name, so it has rules of its own.
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [reserve-controller]
    verbs: [get, patch, update]
  # For the messages that have not been delivered yet.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [reserve-outbox]
    verbs: [get, patch]
  {{- if $selfManaged }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [reserve-webhook-tls]
    verbs: [get, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "nodereserve.metadata" (list . "reserve-webhook") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: reserve-webhook
subjects:
  - kind: ServiceAccount
    name: reserve-webhook
    namespace: {{ .Release.Namespace | quote }}
