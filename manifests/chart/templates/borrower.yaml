# Choosing this class is a pod's owner's consent to being preempted. It is above -10, below which
# the cluster autoscaler would neither add a node for the pod nor keep one.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "nodereserve.clusterMetadata" (list . "nodereserve-borrower") | nindent 2 }}
value: -5
preemptionPolicy: Never
description: May borrow idle reserved nodes, and is preempted when their owners need them.
