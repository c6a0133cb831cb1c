apiVersion: v2
name: nodereserve
description: The admission webhook and controller that keep node reservations true
type: application
version: 0.1.0
appVersion: 0.1.0
# matchConditions are stable from 1.30. The -0 admits vendors' suffixes, such as -eks.
kubeVersion: ">=1.30.0-0"
keywords: [nodes, taints, scheduling, admission, gpu]
