# Generated from the types in lib/model. CONTRIBUTING.md says how.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bookingpolicies.nodereserve.dev
spec:
  group: nodereserve.dev
  names:
    kind: BookingPolicy
    plural: bookingpolicies
    singular: bookingpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespaces
      name: Namespaces
      type: string
    - jsonPath: .spec.limits.gpus
      name: GPUs
      type: integer
    - jsonPath: .spec.limits.duration
      name: Duration
      type: string
    - jsonPath: .spec.limits.gpuHoursPerWeek
      name: Weekly
      type: integer
    - jsonPath: .spec.approval
      name: Approval
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A BookingPolicy offers a pool of GPU nodes to some namespaces, within limits.
          Make one with `kubectl reserve offer`. A change takes back nothing that has been
          granted.
        properties:
          spec:
            description: A pool that some namespaces may book for themselves.
            properties:
              approval:
                description: "Never (the default): over a limit is refused. OverLimit: that waits for a person. Always: every booking does."
                enum:
                - Never
                - OverLimit
                - Always
                - null
                nullable: true
                type: string
              keepFreeGpus:
                description: A booking leaves this many GPUs of the pool unbooked at every moment.
                format: int32
                minimum: 1.0
                nullable: true
                type: integer
              limits:
                description: >-
                  For each namespace, under this policy. They count holds, with their leads, and
                  whole nodes.
                properties:
                  ahead:
                    description: Nothing ends later than this from now. At most, and by default, 400d.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$
                    type: string
                  bookings:
                    description: Granted bookings that have not ended; 20 by default.
                    format: int32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  duration:
                    description: Of one hold. Holds that touch count as one, over all the namespace's bookings.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$
                    type: string
                  gpuHoursPerWeek:
                    description: "From Monday to Sunday: what was held, and what is still to be."
                    format: int32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  gpus:
                    description: At one moment.
                    format: int32
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
              namespaceSelector:
                description: Who may book, by their labels. With namespaces, both must match.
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
                description: Who may book. A trailing * matches any ending.
                items:
                  maxLength: 63
                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?|([a-z0-9][-a-z0-9]*)?[*])$
                  type: string
                maxItems: 256
                minItems: 1
                type: array
              nodeSelector:
                description: The nodes of the pool.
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
              template:
                description: What each new reservation gets.
                properties:
                  acceptedRisks:
                    description: As in a NodeReservation. Without LastNode, no booking takes the last open node.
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
                  admit:
                    description: Further rules, for helpers that follow the tenant's pods to their node.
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
                    maxItems: 15
                    minItems: 1
                    type: array
                  avoidTime:
                    description: As in a NodeReservation.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$
                    type: string
                  drain:
                    description: >-
                      As in a NodeReservation, without at. It lets tenants cause evictions. Taking it
                      away takes it from their reservations too.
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
                  leadTime:
                    description: As in a NodeReservation.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$
                    type: string
                  lend:
                    description: As in a NodeReservation.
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
                  noShowTime:
                    description: As in a NodeReservation.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$
                    type: string
                  placement:
                    description: "For the tenant's pods: Allow, Prefer (the default) or Require."
                    enum:
                    - Allow
                    - Prefer
                    - Require
                    - null
                    nullable: true
                    type: string
                  queue:
                    description: As in a NodeReservation. The LocalQueue has the Booking's name.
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
                type: object
                x-kubernetes-validations:
                - message: "a template's drain is for each start: leave out at"
                  rule: "!has(self.drain) || !has(self.drain.at)"
            required:
            - nodeSelector
            type: object
            x-kubernetes-validations:
            - message: say who may book, with namespaces or a namespaceSelector
              rule: has(self.namespaces) || has(self.namespaceSelector)
        required:
        - spec
        title: BookingPolicy
        type: object
        x-kubernetes-validations:
        - message: "the name must be a DNS label: at most 63 lower-case letters, digits and '-'"
          rule: >-
            size(self.metadata.name) <= 63 &&
            self.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
    served: true
    storage: true
