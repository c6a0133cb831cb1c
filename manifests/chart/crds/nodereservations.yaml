# Generated from the types in lib/model. CONTRIBUTING.md says how.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    nodereserve.dev/schema-revision: "3"
  name: nodereservations.nodereserve.dev
spec:
  group: nodereserve.dev
  names:
    kind: NodeReservation
    plural: nodereservations
    shortNames:
    - nres
    singular: nodereservation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.heldNodes
      name: Held
      type: integer
    - jsonPath: .status.emptyNodes
      name: Empty
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Active")].status
      name: Active
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Vacated")].status
      name: Vacated
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.window.start
      name: From
      type: string
    - jsonPath: .status.window.end
      name: Until
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.repeat.schedule
      name: Schedule
      priority: 1
      type: string
    - jsonPath: .spec.endTime
      name: End
      priority: 1
      type: string
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A NodeReservation keeps a set of nodes for some pods (Dedicated) or for none
          (Closed). It removes no pod unless it has a drain. Make one with `kubectl reserve
          taint` or `kubectl reserve cordon`, and follow it with `kubectl reserve status`.
        properties:
          spec:
            description: Which nodes are reserved, for whom, and when.
            properties:
              acceptedRisks:
                description: >-
                  Risks that someone has agreed to. Without ControlPlane, control-plane nodes are
                  skipped.
                items:
                  enum:
                  - ControlPlane
                  - LastNode
                  - StrandsDaemonSet
                  - NoController
                  - Reopens
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: set
              account:
                description: |-
                  Who is charged in the ledger, from now on. By default the namespace of the first admit rule, if it
                  names just one, and otherwise the reservation's name.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              admit:
                description: >-
                  Dedicated only, and required there. Who may use the nodes. The first rule that
                  matches a pod wins.
                items:
                  description: Matches pods. Every field that is given must match.
                  minProperties: 1
                  properties:
                    namespaceSelector:
                      description: Selects namespaces by their labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Conditions on labels, as in a Deployment's selector.
                          items:
                            description: One condition on one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: Required for In and NotIn, and not allowed otherwise.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 32
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                            - message: a key's prefix may have at most 253 characters
                              rule: self.key.indexOf('/') <= 253
                          maxItems: 8
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          description: Labels that must have exactly these values.
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a valid label key
                            rule: >-
                              self.all(key,
                              key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                              key.indexOf('/') <= 253)
                      type: object
                      x-kubernetes-validations:
                      - message: "an empty selector would match everything: name a label"
                        rule: >-
                          (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                          (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                    namespaces:
                      description: >-
                        Namespace names. A trailing * matches any ending, so "*" alone is every
                        namespace.
                      items:
                        maxLength: 63
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?|([a-z0-9][-a-z0-9]*)?[*])$
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    placement:
                      description: "For admit only. Allow: tolerate the nodes. Prefer (the default): also favour them. Require: run nowhere else."
                      enum:
                      - Allow
                      - Prefer
                      - Require
                      - null
                      nullable: true
                      type: string
                    podSelector:
                      description: Selects pods by their labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Conditions on labels, as in a Deployment's selector.
                          items:
                            description: One condition on one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: Required for In and NotIn, and not allowed otherwise.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 32
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                            - message: a key's prefix may have at most 253 characters
                              rule: self.key.indexOf('/') <= 253
                          maxItems: 8
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          description: Labels that must have exactly these values.
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a valid label key
                            rule: >-
                              self.all(key,
                              key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                              key.indexOf('/') <= 253)
                      type: object
                      x-kubernetes-validations:
                      - message: "an empty selector would match everything: name a label"
                        rule: >-
                          (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                          (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                    serviceAccountNames:
                      description: The service accounts that a pod may run as.
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    workloads:
                      description: >-
                        Kinds of pod, recognised by the labels that their launchers set. Any one may
                        match.
                      items:
                        enum:
                        - spark-executor
                        - spark-driver
                        - dask-worker
                        - dask-scheduler
                        - ray-worker
                        - ray-head
                        - notebook
                        - gpu
                        type: string
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                  type: object
                  x-kubernetes-validations:
                  - message: needs namespaces or a namespaceSelector, since anyone can set a pod label
                    rule: has(self.namespaces) || has(self.namespaceSelector)
                maxItems: 16
                minItems: 1
                type: array
              avoidTime:
                description: >-
                  For this long before each hold, such as 3d, the nodes have a PreferNoSchedule
                  taint, so that new work goes there last.
                maxLength: 32
                minLength: 2
                nullable: true
                pattern: ^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$
                type: string
              closeWith:
                description: |-
                  Closed only. Cordon (the default), or Taint, which uses nodereserve.dev/closed:NoSchedule. A cordon lets
                  DaemonSets restart; a taint does not stall OpenShift's node updates.
                enum:
                - Cordon
                - Taint
                - null
                nullable: true
                type: string
              contact:
                description: Whom to ask. Shown in denials and notices.
                maxLength: 256
                nullable: true
                type: string
              drain:
                description: >-
                  What the controller evicts, and when. Without it, the controller removes
                  nothing.
                nullable: true
                properties:
                  at:
                    description: When the nodes are to be free; at each start if left out.
                    format: date-time
                    nullable: true
                    pattern: >-
                      ^([0-8][0-9]|9[0-8])[-0-9]{8}[Tt][0-9:]{8}([.,][0-9]{1,9})?([Zz]|[-+]([01][0-9]|2[0-5]):[0-5][0-9])$
                    type: string
                  deleteEmptyDirData:
                    description: Also evict pods whose emptyDir files will be lost.
                    type: boolean
                  force:
                    description: Also evict pods with no controller, running work or a local volume.
                    type: boolean
                  gracePeriodSeconds:
                    description: Seconds that each pod has to stop; its own if left out.
                    format: int64
                    minimum: 1.0
                    nullable: true
                    type: integer
                  includeProtected:
                    description: Also evict protected pods.
                    type: boolean
                  namespaces:
                    description: Only pods of these namespaces. A trailing * matches any ending.
                    items:
                      maxLength: 63
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?|([a-z0-9][-a-z0-9]*)?[*])$
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                  notice:
                    description: >-
                      The least time between telling a pod and evicting it; 10m if left out. It
                      outranks the deadline.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$
                    type: string
                  requeueJobs:
                    description: >-
                      Put a Kueue job back in its queue in place of evicting its pod. That ends its
                      pods on other nodes too.
                    type: boolean
                  stopNotebooks:
                    description: >-
                      Stop a Kubeflow or OpenShift AI notebook that is evicted, so that it does not
                      start again elsewhere.
                    type: boolean
                type: object
              emptyBy:
                description: >-
                  The date by which people are asked to leave. It is shown and announced, and
                  evicts nothing.
                format: date-time
                nullable: true
                pattern: >-
                  ^([0-8][0-9]|9[0-8])[-0-9]{8}[Tt][0-9:]{8}([.,][0-9]{1,9})?([Zz]|[-+]([01][0-9]|2[0-5]):[0-5][0-9])$
                type: string
              endTime:
                description: >-
                  When the nodes are given back; never if left out. Needs the controller, as
                  startTime does.
                format: date-time
                nullable: true
                pattern: >-
                  ^([0-8][0-9]|9[0-8])[-0-9]{8}[Tt][0-9:]{8}([.,][0-9]{1,9})?([Zz]|[-+]([01][0-9]|2[0-5]):[0-5][0-9])$
                type: string
              leadTime:
                description: >-
                  How long before each start the nodes are held, and those on them told to leave,
                  such as 2h.
                maxLength: 32
                minLength: 2
                nullable: true
                pattern: ^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$
                type: string
              lend:
                description: |-
                  Dedicated only. Who may borrow the nodes while they are idle, with pods that the scheduler can always displace.
                  The same matchers as admit, without placement.
                items:
                  description: Matches pods. Every field that is given must match.
                  minProperties: 1
                  properties:
                    namespaceSelector:
                      description: Selects namespaces by their labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Conditions on labels, as in a Deployment's selector.
                          items:
                            description: One condition on one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: Required for In and NotIn, and not allowed otherwise.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 32
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                            - message: a key's prefix may have at most 253 characters
                              rule: self.key.indexOf('/') <= 253
                          maxItems: 8
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          description: Labels that must have exactly these values.
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a valid label key
                            rule: >-
                              self.all(key,
                              key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                              key.indexOf('/') <= 253)
                      type: object
                      x-kubernetes-validations:
                      - message: "an empty selector would match everything: name a label"
                        rule: >-
                          (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                          (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                    namespaces:
                      description: >-
                        Namespace names. A trailing * matches any ending, so "*" alone is every
                        namespace.
                      items:
                        maxLength: 63
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?|([a-z0-9][-a-z0-9]*)?[*])$
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    placement:
                      description: "For admit only. Allow: tolerate the nodes. Prefer (the default): also favour them. Require: run nowhere else."
                      enum:
                      - Allow
                      - Prefer
                      - Require
                      - null
                      nullable: true
                      type: string
                    podSelector:
                      description: Selects pods by their labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Conditions on labels, as in a Deployment's selector.
                          items:
                            description: One condition on one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: Required for In and NotIn, and not allowed otherwise.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 32
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                            - message: a key's prefix may have at most 253 characters
                              rule: self.key.indexOf('/') <= 253
                          maxItems: 8
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          description: Labels that must have exactly these values.
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a valid label key
                            rule: >-
                              self.all(key,
                              key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                              key.indexOf('/') <= 253)
                      type: object
                      x-kubernetes-validations:
                      - message: "an empty selector would match everything: name a label"
                        rule: >-
                          (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                          (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                    serviceAccountNames:
                      description: The service accounts that a pod may run as.
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    workloads:
                      description: >-
                        Kinds of pod, recognised by the labels that their launchers set. Any one may
                        match.
                      items:
                        enum:
                        - spark-executor
                        - spark-driver
                        - dask-worker
                        - dask-scheduler
                        - ray-worker
                        - ray-head
                        - notebook
                        - gpu
                        type: string
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                  type: object
                  x-kubernetes-validations:
                  - message: needs namespaces or a namespaceSelector
                    rule: has(self.namespaces) || has(self.namespaceSelector)
                  - message: placement is for admit
                    rule: "!has(self.placement)"
                maxItems: 16
                minItems: 1
                type: array
              mode:
                description: "Dedicated: only admitted pods are scheduled on the nodes. Closed: no new pod is. It cannot be changed."
                enum:
                - Dedicated
                - Closed
                type: string
              noShowTime:
                description: |-
                  Dedicated only. A window is given up if, this long after its start and after its last stranger has gone,
                  no admitted pod has run on its nodes or waited for them. `kubectl reserve taint --resume` takes it back.
                maxLength: 32
                minLength: 2
                nullable: true
                pattern: ^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$
                type: string
              nodes:
                description: "The nodes: a fixed list of names, a selector that follows a pool as it grows, or an amount of what it selects."
                properties:
                  count:
                    description: >-
                      Dedicated only. This many of the selector's nodes, which are in status.members.
                      One that fails is replaced.
                    format: int32
                    maximum: 5000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  gpus:
                    description: The same, for whole nodes that have this many GPUs between them.
                    format: int32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  names:
                    description: Node names. These nodes also get the autoscalers' do-not-remove annotations.
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    maxItems: 5000
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  same:
                    description: "With count or gpus: keys of labels, such as the rack's, on whose values all members agree."
                    items:
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: "a reservation cannot follow a label that reservations set: select by another"
                        rule: "!self.startsWith('held.nodereserve.dev/')"
                    maxItems: 8
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  selector:
                    description: Every node that matches, now or later. It may match none yet.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Conditions on labels, as in a Deployment's selector.
                        items:
                          description: One condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                              x-kubernetes-validations:
                              - message: "a reservation cannot follow a label that reservations set: select by another"
                                rule: "!self.startsWith('held.nodereserve.dev/')"
                            operator:
                              description: In, NotIn, Exists or DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: Required for In and NotIn, and not allowed otherwise.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 32
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: >-
                              (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                              0)
                          - message: a key's prefix may have at most 253 characters
                            rule: self.key.indexOf('/') <= 253
                        maxItems: 8
                        type: array
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description: Labels that must have exactly these values.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: every key must be a valid label key
                          rule: >-
                            self.all(key,
                            key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                            key.indexOf('/') <= 253)
                        - message: "a reservation cannot follow a label that reservations set: select by another"
                          rule: self.all(key, !key.startsWith('held.nodereserve.dev/'))
                    type: object
                    x-kubernetes-validations:
                    - message: "an empty selector would match everything: name a label"
                      rule: >-
                        (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                        (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                type: object
                x-kubernetes-validations:
                - message: give exactly one of names and selector
                  rule: has(self.names) != has(self.selector)
                - message: give count or gpus, not both
                  rule: "!(has(self.count) && has(self.gpus))"
                - message: count and gpus need a selector
                  rule: has(self.selector) || !(has(self.count) || has(self.gpus))
                - message: same needs count or gpus
                  rule: "!has(self.same) || has(self.count) || has(self.gpus)"
              protect:
                description: >-
                  Pods that `kubectl reserve drain` leaves alone. The same matchers as admit,
                  without placement.
                items:
                  description: Matches pods. Every field that is given must match.
                  minProperties: 1
                  properties:
                    namespaceSelector:
                      description: Selects namespaces by their labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Conditions on labels, as in a Deployment's selector.
                          items:
                            description: One condition on one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: Required for In and NotIn, and not allowed otherwise.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 32
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                            - message: a key's prefix may have at most 253 characters
                              rule: self.key.indexOf('/') <= 253
                          maxItems: 8
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          description: Labels that must have exactly these values.
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a valid label key
                            rule: >-
                              self.all(key,
                              key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                              key.indexOf('/') <= 253)
                      type: object
                      x-kubernetes-validations:
                      - message: "an empty selector would match everything: name a label"
                        rule: >-
                          (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                          (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                    namespaces:
                      description: >-
                        Namespace names. A trailing * matches any ending, so "*" alone is every
                        namespace.
                      items:
                        maxLength: 63
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?|([a-z0-9][-a-z0-9]*)?[*])$
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    placement:
                      description: "For admit only. Allow: tolerate the nodes. Prefer (the default): also favour them. Require: run nowhere else."
                      enum:
                      - Allow
                      - Prefer
                      - Require
                      - null
                      nullable: true
                      type: string
                    podSelector:
                      description: Selects pods by their labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Conditions on labels, as in a Deployment's selector.
                          items:
                            description: One condition on one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: Required for In and NotIn, and not allowed otherwise.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 32
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                            - message: a key's prefix may have at most 253 characters
                              rule: self.key.indexOf('/') <= 253
                          maxItems: 8
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          description: Labels that must have exactly these values.
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a valid label key
                            rule: >-
                              self.all(key,
                              key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                              key.indexOf('/') <= 253)
                      type: object
                      x-kubernetes-validations:
                      - message: "an empty selector would match everything: name a label"
                        rule: >-
                          (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                          (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                    serviceAccountNames:
                      description: The service accounts that a pod may run as.
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    workloads:
                      description: >-
                        Kinds of pod, recognised by the labels that their launchers set. Any one may
                        match.
                      items:
                        enum:
                        - spark-executor
                        - spark-driver
                        - dask-worker
                        - dask-scheduler
                        - ray-worker
                        - ray-head
                        - notebook
                        - gpu
                        type: string
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                  type: object
                  x-kubernetes-validations:
                  - message: placement is for admit
                    rule: "!has(self.placement)"
                maxItems: 16
                minItems: 1
                type: array
              queue:
                description: |-
                  Dedicated only. Gives it a queue of its own in Kueue: a LocalQueue of its name in each admitted namespace.
                  Jobs that are sent there wait until a window opens. It needs nodes by name or by amount.
                nullable: true
                properties:
                  topology:
                    description: >-
                      One of Kueue's Topology objects, for topology-aware scheduling. It cannot be
                      changed.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: "Kueue cannot change the topology of a queue: remove queue, and then add it again"
                  rule: >-
                    has(self.topology) == has(oldSelf.topology) && (!has(self.topology) ||
                    self.topology == oldSelf.topology)
              reason:
                description: Why. Shown in denials and notices.
                maxLength: 1024
                nullable: true
                type: string
              repeat:
                description: >-
                  Makes it a series of windows, which startTime and endTime then bound. Not with
                  emptyBy or drain.at.
                nullable: true
                properties:
                  also:
                    description: >-
                      Further windows, between startTime and endTime, that overlap no other of the
                      series. skip does not touch them.
                    items:
                      description: A window that the schedule does not have.
                      properties:
                        end:
                          description: When it closes.
                          format: date-time
                          pattern: >-
                            ^([0-8][0-9]|9[0-8])[-0-9]{8}[Tt][0-9:]{8}([.,][0-9]{1,9})?([Zz]|[-+]([01][0-9]|2[0-5]):[0-5][0-9])$
                          type: string
                        start:
                          description: When it opens.
                          format: date-time
                          pattern: >-
                            ^([0-8][0-9]|9[0-8])[-0-9]{8}[Tt][0-9:]{8}([.,][0-9]{1,9})?([Zz]|[-+]([01][0-9]|2[0-5]):[0-5][0-9])$
                          type: string
                      required:
                      - end
                      - start
                      type: object
                      x-kubernetes-validations:
                      - message: end must be after start
                        rule: self.end > self.start
                    maxItems: 200
                    type: array
                  duration:
                    description: "How long each window lasts: in elapsed time, unless wallClock is set. At most the gap to the next start."
                    maxLength: 32
                    minLength: 2
                    pattern: ^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$
                    type: string
                  schedule:
                    description: "When each window starts: five cron fields, as in a CronJob. 2#2 is the second Tuesday."
                    maxLength: 256
                    pattern: ^ *[^ ]+( +[^ ]+){4} *$
                    type: string
                  skip:
                    description: Local dates on which no window of the schedule starts.
                    items:
                      format: date
                      type: string
                    maxItems: 1000
                    type: array
                  timeZone:
                    description: >-
                      The zone of the schedule, such as America/New_York. A time that its clocks skip
                      starts when they have jumped; one that they repeat, the first time.
                    maxLength: 64
                    minLength: 1
                    pattern: ^(UTC|GMT|[A-Za-z_]+(/[-+A-Za-z0-9_]+)+)$
                    type: string
                  wallClock:
                    description: >-
                      Counts the duration on the zone's clock, so that 20:00 and 12h ends at 08:00
                      also when the clocks change.
                    type: boolean
                required:
                - duration
                - schedule
                - timeZone
                type: object
              startTime:
                description: >-
                  When the nodes are taken; at once if left out. Needs the controller, or
                  `kubectl reserve sync` at that time.
                format: date-time
                nullable: true
                pattern: >-
                  ^([0-8][0-9]|9[0-8])[-0-9]{8}[Tt][0-9:]{8}([.,][0-9]{1,9})?([Zz]|[-+]([01][0-9]|2[0-5]):[0-5][0-9])$
                type: string
              strangerPolicy:
                description: |-
                  What happens to a pod that is not admitted and tolerates the taint by key and value. Deny (the default)
                  refuses it. Steer sends it to other nodes. Warn lets every stranger through with a warning.
                enum:
                - Deny
                - Steer
                - Warn
                - null
                nullable: true
                type: string
              taints:
                description: |-
                  Dedicated only. The taints that keep other pods off; by default nodereserve.dev/reserved=NAME:NoSchedule.
                  A taint that a node already has is adopted, and stays after release.
                items:
                  properties:
                    effect:
                      description: Always NoSchedule, since a taint is to remove no pod.
                      enum:
                      - NoSchedule
                      type: string
                    key:
                      description: >-
                        The taint's key. With either spelling of Dask's key, admitted pods tolerate
                        both.
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    value:
                      description: The taint's value.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                  x-kubernetes-validations:
                  - message: "this key has a meaning of its own: choose another"
                    rule: "!self.key.startsWith('node.kubernetes.io/') && self.key != 'nodereserve.dev/closed'"
                  - message: a key's prefix may have at most 253 characters
                    rule: self.key.indexOf('/') <= 253
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - key
                x-kubernetes-list-type: map
            required:
            - mode
            - nodes
            type: object
            x-kubernetes-validations:
            - message: "mode cannot be changed: release the reservation and make a new one"
              rule: self.mode == oldSelf.mode
            - message: a Dedicated reservation needs admit
              rule: self.mode != 'Dedicated' || has(self.admit)
            - message: admit and taints are for mode Dedicated
              rule: self.mode == 'Dedicated' || !(has(self.admit) || has(self.taints))
            - message: lend is for mode Dedicated
              rule: self.mode == 'Dedicated' || !has(self.lend)
            - message: noShowTime is for mode Dedicated
              rule: self.mode == 'Dedicated' || !has(self.noShowTime)
            - message: queue is for mode Dedicated
              rule: self.mode == 'Dedicated' || !has(self.queue)
            - message: queue needs nodes by name or by amount, since its quota is their size
              rule: "!has(self.queue) || has(self.nodes.names) || has(self.nodes.count) || has(self.nodes.gpus)"
            - message: with queue there are at most 8 taints, since Kueue gives no more tolerations
              rule: "!has(self.queue) || !has(self.taints) || size(self.taints) <= 8"
            - message: "Kueue cannot change the tolerations of a queue with a topology: remove queue first"
              rule: "!has(self.queue) || !has(oldSelf.queue) || !has(oldSelf.queue.topology) || (has(self.taints) == has(oldSelf.taints) && (!has(self.taints) || self.taints == oldSelf.taints))"
            - message: closeWith is for mode Closed
              rule: self.mode == 'Closed' || !has(self.closeWith)
            - message: endTime must be after startTime
              rule: "!has(self.startTime) || !has(self.endTime) || self.endTime > self.startTime"
            - message: "count and gpus are for mode Dedicated: a closed node that leaves must not be replaced"
              rule: self.mode == 'Dedicated' || !(has(self.nodes.count) || has(self.nodes.gpus))
            - message: "with repeat, each start is the deadline: leave out emptyBy and drain.at"
              rule: "!has(self.repeat) || !(has(self.emptyBy) || (has(self.drain) && has(self.drain.at)))"
            - message: no window in repeat.also may start before startTime
              rule: "!has(self.startTime) || !has(self.repeat) || !has(self.repeat.also) || self.repeat.also.all(extra, extra.start >= self.startTime)"
            - message: no window in repeat.also may end after endTime
              rule: "!has(self.endTime) || !has(self.repeat) || !has(self.repeat.also) || self.repeat.also.all(extra, extra.end <= self.endTime)"
          status:
            description: >-
              What has been observed. `kubectl reserve status` reads the nodes themselves,
              and says more.
            nullable: true
            properties:
              announcedEnd:
                description: The end of the last window for which EndingSoon was announced.
                format: date-time
                nullable: true
                type: string
              attendance:
                description: "With noShowTime: whether the holder has come for the latest window."
                nullable: true
                properties:
                  givenUpAt:
                    description: When the window was given up.
                    format: date-time
                    nullable: true
                    type: string
                  resumedAt:
                    description: When it was last taken back.
                    format: date-time
                    nullable: true
                    type: string
                  shownUpAt:
                    description: When an admitted pod, or a job in its queue, was first seen.
                    format: date-time
                    nullable: true
                    type: string
                  warnedAt:
                    description: When the holder was warned.
                    format: date-time
                    nullable: true
                    type: string
                  window:
                    description: The start of that window.
                    format: date-time
                    type: string
                required:
                - window
                type: object
              conditions:
                description: |-
                  Accepted: readable and free of conflicts. Active: in force. Ready: every node is held.
                  Vacated: no pod blocks its nodes. Available: all that was booked can be used in the next 7 days.
                  QueueReady: its queue in Kueue is as it should be.
                items:
                  description: One aspect of a reservation's health.
                  properties:
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: A sentence for a person.
                      type: string
                    reason:
                      description: One word for a program.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Accepted, Active, Ready, Vacated, Available or QueueReady.
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              emptyNodes:
                description: Closed only. How many held nodes have no blocking pod.
                format: int32
                nullable: true
                type: integer
              faults:
                description: >-
                  The booked nodes that have something wrong with them, and since when. A fault
                  counts once it has lasted.
                items:
                  description: >-
                    A booked node that cannot be used in full. Most faults carry no time of their
                    own.
                  properties:
                    gpus:
                      default: 0
                      description: How many GPUs the node had before; 0 if that is not known.
                      format: int64
                      type: integer
                    node:
                      description: The node's name.
                      type: string
                    since:
                      description: When the fault was first seen.
                      format: date-time
                      type: string
                  required:
                  - node
                  - since
                  type: object
                maxItems: 5000
                type: array
              handovers:
                description: The nodes that `kubectl reserve handover` signed off.
                items:
                  description: Proof that a node was closed, empty and clear at one moment.
                  properties:
                    evidence:
                      description: What was seen.
                      items:
                        type: string
                      type: array
                    node:
                      description: The node's name.
                      type: string
                    time:
                      description: When it was checked.
                      format: date-time
                      type: string
                    uid:
                      description: The node's UID. The proof does not count for another node of the same name.
                      type: string
                  required:
                  - evidence
                  - node
                  - time
                  - uid
                  type: object
                maxItems: 5000
                type: array
              heldNodes:
                description: How many of them are held now.
                format: int32
                nullable: true
                type: integer
              ledger:
                description: Its latest days in the ledger, which its UsageRecords may not have yet.
                nullable: true
                properties:
                  account:
                    description: Who is charged from that time on.
                    type: string
                  at:
                    description: The time of the entries, from which the rates hold.
                    format: date-time
                    type: string
                  booking:
                    description: "For a Booking's reservation: whose limits it counts against."
                    nullable: true
                    properties:
                      namespace:
                        description: The Booking's namespace.
                        type: string
                      policy:
                        description: The BookingPolicy.
                        type: string
                    required:
                    - namespace
                    - policy
                    type: object
                  entries:
                    default: []
                    description: One for each day, account and GPU model.
                    items:
                      description: The totals of one day, account and GPU model.
                      properties:
                        account:
                          description: Who is charged.
                          type: string
                        cpuSeconds:
                          description: The same for CPUs.
                          properties:
                            borrowed:
                              description: What running borrowers requested.
                              format: double
                              type: number
                            reserved:
                              description: What the nodes can allocate.
                              format: double
                              type: number
                            unknown:
                              description: The part of reserved that no controller watched.
                              format: double
                              type: number
                            used:
                              description: What running admitted pods requested.
                              format: double
                              type: number
                          required:
                          - borrowed
                          - reserved
                          - unknown
                          - used
                          type: object
                        day:
                          description: Absent for totals from before there was a ledger.
                          format: date
                          nullable: true
                          type: string
                        gpuSeconds:
                          description: GPUs times seconds.
                          properties:
                            borrowed:
                              description: What running borrowers requested.
                              format: double
                              type: number
                            reserved:
                              description: What the nodes can allocate.
                              format: double
                              type: number
                            unknown:
                              description: The part of reserved that no controller watched.
                              format: double
                              type: number
                            used:
                              description: What running admitted pods requested.
                              format: double
                              type: number
                          required:
                          - borrowed
                          - reserved
                          - unknown
                          - used
                          type: object
                        model:
                          description: Empty for nodes that name no model.
                          type: string
                      required:
                      - account
                      - cpuSeconds
                      - gpuSeconds
                      - model
                      type: object
                    type: array
                  held:
                    description: "For a Booking's reservation: when it held nodes in the last eight days, which those limits count."
                    items:
                      description: A time in which a reservation has the same number of GPUs.
                      properties:
                        from:
                          description: When it begins.
                          format: date-time
                          type: string
                        gpus:
                          description: Those of its whole nodes.
                          format: int64
                          type: integer
                        until:
                          description: When it ends.
                          format: date-time
                          type: string
                      required:
                      - from
                      - gpus
                      - until
                      type: object
                    type: array
                  rates:
                    default: []
                    description: What it held at that time. Empty while it holds nothing, and once it is gone.
                    items:
                      description: What a reservation holds and uses of its nodes that have one GPU model.
                      properties:
                        cpus:
                          description: In CPUs.
                          properties:
                            borrowed:
                              description: What running borrowers requested.
                              format: double
                              type: number
                            reserved:
                              description: What the nodes can allocate.
                              format: double
                              type: number
                            unknown:
                              description: The part of reserved that no controller watched.
                              format: double
                              type: number
                            used:
                              description: What running admitted pods requested.
                              format: double
                              type: number
                          required:
                          - borrowed
                          - reserved
                          - unknown
                          - used
                          type: object
                        gpus:
                          description: In GPUs.
                          properties:
                            borrowed:
                              description: What running borrowers requested.
                              format: double
                              type: number
                            reserved:
                              description: What the nodes can allocate.
                              format: double
                              type: number
                            unknown:
                              description: The part of reserved that no controller watched.
                              format: double
                              type: number
                            used:
                              description: What running admitted pods requested.
                              format: double
                              type: number
                          required:
                          - borrowed
                          - reserved
                          - unknown
                          - used
                          type: object
                        model:
                          description: Empty for nodes that name no model.
                          type: string
                      required:
                      - cpus
                      - gpus
                      - model
                      type: object
                    type: array
                  timeZone:
                    description: The zone whose days these are.
                    type: string
                  uid:
                    description: >-
                      The reservation's UID. One that is made again under the same name is counted
                      apart.
                    type: string
                required:
                - account
                - at
                - timeZone
                - uid
                type: object
              members:
                description: The nodes of a reservation by amount.
                items:
                  type: string
                maxItems: 5000
                type: array
              nodes:
                description: How many nodes are named or selected.
                format: int32
                nullable: true
                type: integer
              notifiedAt:
                description: When `kubectl reserve notify` last printed a notice.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that the controller last acted on.
                format: int64
                nullable: true
                type: integer
              told:
                description: >-
                  The blocking pods that the controller has told to leave. One that is missing
                  here is told again.
                items:
                  description: Pods that were told the same at the same time.
                  properties:
                    at:
                      description: When they were told.
                      format: date-time
                      type: string
                    evicts:
                      default: false
                      description: Whether they were told of an eviction, rather than asked.
                      type: boolean
                    leaveBy:
                      description: The time that they were given.
                      format: date-time
                      type: string
                    pods:
                      description: Their UIDs.
                      items:
                        type: string
                      type: array
                  required:
                  - at
                  - leaveBy
                  - pods
                  type: object
                type: array
              usage:
                description: What it has used. `kubectl reserve usage` brings it up to now.
                nullable: true
                properties:
                  at:
                    description: The time of the totals, from which the rates hold.
                    format: date-time
                    type: string
                  cpuSeconds:
                    description: The same for CPUs.
                    properties:
                      borrowed:
                        description: What running borrowers requested.
                        format: double
                        type: number
                      reserved:
                        description: What the nodes can allocate.
                        format: double
                        type: number
                      unknown:
                        description: The part of reserved that no controller watched.
                        format: double
                        type: number
                      used:
                        description: What running admitted pods requested.
                        format: double
                        type: number
                    required:
                    - borrowed
                    - reserved
                    - unknown
                    - used
                    type: object
                  cpus:
                    description: The same for CPUs.
                    properties:
                      borrowed:
                        description: What running borrowers requested.
                        format: double
                        type: number
                      reserved:
                        description: What the nodes can allocate.
                        format: double
                        type: number
                      unknown:
                        description: The part of reserved that no controller watched.
                        format: double
                        type: number
                      used:
                        description: What running admitted pods requested.
                        format: double
                        type: number
                    required:
                    - borrowed
                    - reserved
                    - unknown
                    - used
                    type: object
                  gpuSeconds:
                    description: GPUs times seconds.
                    properties:
                      borrowed:
                        description: What running borrowers requested.
                        format: double
                        type: number
                      reserved:
                        description: What the nodes can allocate.
                        format: double
                        type: number
                      unknown:
                        description: The part of reserved that no controller watched.
                        format: double
                        type: number
                      used:
                        description: What running admitted pods requested.
                        format: double
                        type: number
                    required:
                    - borrowed
                    - reserved
                    - unknown
                    - used
                    type: object
                  gpus:
                    description: The same parts, as GPUs at that time.
                    properties:
                      borrowed:
                        description: What running borrowers requested.
                        format: double
                        type: number
                      reserved:
                        description: What the nodes can allocate.
                        format: double
                        type: number
                      unknown:
                        description: The part of reserved that no controller watched.
                        format: double
                        type: number
                      used:
                        description: What running admitted pods requested.
                        format: double
                        type: number
                    required:
                    - borrowed
                    - reserved
                    - unknown
                    - used
                    type: object
                required:
                - at
                - cpuSeconds
                - cpus
                - gpuSeconds
                - gpus
                type: object
              window:
                description: The current window, or the next.
                nullable: true
                properties:
                  end:
                    description: When it closes. Absent for never.
                    format: date-time
                    nullable: true
                    type: string
                  holdFrom:
                    description: From when its nodes are held.
                    format: date-time
                    nullable: true
                    type: string
                  start:
                    description: When it opens. Absent if it has been open since the reservation was made.
                    format: date-time
                    nullable: true
                    type: string
                type: object
            type: object
        required:
        - spec
        title: NodeReservation
        type: object
        x-kubernetes-validations:
        - message: "the name must be a DNS label: at most 63 lower-case letters, digits and '-'"
          rule: >-
            size(self.metadata.name) <= 63 &&
            self.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
        - message: "a queue called default would capture every job: give the reservation another name"
          rule: "!has(self.spec.queue) || self.metadata.name != 'default'"
    served: true
    storage: true
    subresources:
      status: {}
