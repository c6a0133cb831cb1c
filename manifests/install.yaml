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
# Generated from the types in lib/model. CONTRIBUTING.md says how.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bookingdecisions.nodereserve.dev
spec:
  group: nodereserve.dev
  names:
    kind: BookingDecision
    plural: bookingdecisions
    singular: bookingdecision
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.bookingNamespace
      name: Namespace
      type: string
    - jsonPath: .spec.bookingName
      name: Booking
      type: string
    - jsonPath: .spec.ruling
      name: Ruling
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A BookingDecision keeps the approval, denial or revocation of one Booking where
          its tenant cannot write. Make one with `kubectl reserve approve` or `kubectl
          reserve deny`.
        properties:
          spec:
            description: What a person decided about one Booking.
            properties:
              at:
                description: When.
                format: date-time
                type: string
              bookingName:
                description: The Booking's name.
                type: string
              bookingNamespace:
                description: The Booking's namespace.
                type: string
              bookingSpec:
                description: The spec that was decided on. An approval or a denial is for no other.
                properties:
                  contact:
                    description: Whom to ask.
                    maxLength: 256
                    nullable: true
                    type: string
                  endTime:
                    description: When it ends.
                    format: date-time
                    pattern: >-
                      ^([0-8][0-9]|9[0-8])[-0-9]{8}[Tt][0-9:]{8}([.,][0-9]{1,9})?([Zz]|[-+]([01][0-9]|2[0-5]):[0-5][0-9])$
                    type: string
                  gpus:
                    description: How many GPUs. Nodes are booked whole, so it may get more.
                    format: int32
                    minimum: 1.0
                    type: integer
                  policy:
                    description: >-
                      The BookingPolicy that offers the pool. `kubectl reserve offer` lists them. It
                      cannot be changed.
                    maxLength: 63
                    minLength: 1
                    type: string
                  reason:
                    description: Why. Shown to those who are kept off the nodes.
                    maxLength: 1024
                    nullable: true
                    type: string
                  repeat:
                    description: >-
                      Makes it a series of at most 500 windows, which startTime and endTime then
                      bound.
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
                    description: When it begins; at once if left out.
                    format: date-time
                    nullable: true
                    pattern: >-
                      ^([0-8][0-9]|9[0-8])[-0-9]{8}[Tt][0-9:]{8}([.,][0-9]{1,9})?([Zz]|[-+]([01][0-9]|2[0-5]):[0-5][0-9])$
                    type: string
                required:
                - endTime
                - gpus
                - policy
                type: object
                x-kubernetes-validations:
                - message: endTime must be after startTime
                  rule: "!has(self.startTime) || self.endTime > self.startTime"
              bookingUid:
                description: The Booking's UID. An export leaves it out.
                nullable: true
                type: string
              by:
                description: Who decided. The admission policy checks it. Empty for a revocation.
                type: string
              reason:
                description: Why. The tenant is told.
                maxLength: 1024
                nullable: true
                type: string
              ruling:
                description: >-
                  Approved waives limits, and never a clash. Revoked is written when an admin
                  releases the reservation.
                enum:
                - Approved
                - Denied
                - Revoked
                type: string
            required:
            - at
            - bookingName
            - bookingNamespace
            - bookingSpec
            - ruling
            type: object
        required:
        - spec
        title: BookingDecision
        type: object
        x-kubernetes-validations:
        - message: "the name must be a DNS label: at most 63 lower-case letters, digits and '-'"
          rule: >-
            size(self.metadata.name) <= 63 &&
            self.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
    served: true
    storage: true
---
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
---
# Generated from the types in lib/model. CONTRIBUTING.md says how.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bookings.nodereserve.dev
spec:
  group: nodereserve.dev
  names:
    kind: Booking
    plural: bookings
    singular: booking
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.policy
      name: Policy
      type: string
    - jsonPath: .spec.gpus
      name: GPUs
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Granted")].reason
      name: Answer
      type: string
    - jsonPath: .status.conditions[?(@.type=="Active")].status
      name: Active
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
    - jsonPath: .status.givenUpAt
      name: Given-up
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A Booking asks for GPUs for the pods of its namespace. The condition Granted
          has the answer. Make one with `kubectl reserve book`; deleting it gives the GPUs
          back.
        properties:
          spec:
            description: How many GPUs are wanted, and when.
            properties:
              contact:
                description: Whom to ask.
                maxLength: 256
                nullable: true
                type: string
              endTime:
                description: When it ends.
                format: date-time
                pattern: >-
                  ^([0-8][0-9]|9[0-8])[-0-9]{8}[Tt][0-9:]{8}([.,][0-9]{1,9})?([Zz]|[-+]([01][0-9]|2[0-5]):[0-5][0-9])$
                type: string
              gpus:
                description: How many GPUs. Nodes are booked whole, so it may get more.
                format: int32
                minimum: 1.0
                type: integer
              policy:
                description: >-
                  The BookingPolicy that offers the pool. `kubectl reserve offer` lists them. It
                  cannot be changed.
                maxLength: 63
                minLength: 1
                type: string
              reason:
                description: Why. Shown to those who are kept off the nodes.
                maxLength: 1024
                nullable: true
                type: string
              repeat:
                description: >-
                  Makes it a series of at most 500 windows, which startTime and endTime then
                  bound.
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
                description: When it begins; at once if left out.
                format: date-time
                nullable: true
                pattern: >-
                  ^([0-8][0-9]|9[0-8])[-0-9]{8}[Tt][0-9:]{8}([.,][0-9]{1,9})?([Zz]|[-+]([01][0-9]|2[0-5]):[0-5][0-9])$
                type: string
            required:
            - endTime
            - gpus
            - policy
            type: object
            x-kubernetes-validations:
            - message: endTime must be after startTime
              rule: "!has(self.startTime) || self.endTime > self.startTime"
          status:
            description: The controller's answer.
            nullable: true
            properties:
              conditions:
                description: "Granted: the answer. Active: its nodes are held now. Available: all of it can be used in the next 7 days."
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
              givenUpAt:
                description: When that window was given up, if nobody came for it.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that was answered.
                format: int64
                nullable: true
                type: integer
              reservation:
                description: >-
                  Its NodeReservation. After an edit that is not granted, that still has what was
                  granted before.
                nullable: true
                type: string
              window:
                description: The reservation's current window, or its next.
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
        title: BookingObject
        type: object
        x-kubernetes-validations:
        - message: "the name must be a DNS label: at most 63 lower-case letters, digits and '-'"
          rule: >-
            size(self.metadata.name) <= 63 &&
            self.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
        - message: "policy cannot be changed: cancel the booking, and book again"
          rule: self.spec.policy == oldSelf.spec.policy
    served: true
    storage: true
    subresources:
      status: {}
---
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
---
# Generated from the types in lib/model. CONTRIBUTING.md says how.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: usagerecords.nodereserve.dev
spec:
  group: nodereserve.dev
  names:
    kind: UsageRecord
    plural: usagerecords
    singular: usagerecord
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.reservation
      name: Reservation
      type: string
    - jsonPath: .spec.usage.account
      name: Account
      type: string
    - jsonPath: .spec.usage.at
      name: Counted
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A UsageRecord keeps what one reservation held and used in one month, also after
          it is gone. The controller writes it, and `kubectl reserve usage --month` reads
          it.
        properties:
          spec:
            description: What one reservation held and used in one month.
            properties:
              cutShort:
                description: >-
                  Whether the reservation went while no controller ran, so that it is charged
                  only until it was last watched.
                type: boolean
              reservation:
                description: The reservation's name.
                type: string
              usage:
                description: Its days, and how it stood when they were last counted.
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
            required:
            - reservation
            - usage
            type: object
        required:
        - spec
        title: UsageRecord
        type: object
    served: true
    storage: true
---
# Choosing this class is a pod's owner's consent to being preempted.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: nodereserve-borrower
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
value: -5
preemptionPolicy: Never
description: May borrow idle reserved nodes, and is preempted when their owners need them.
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
# For `calendar`, `status`, `usage`, `explain` and `offer`. It reads no pod: a tenant has that right in their own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodereserve-tenant
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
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
  name: nodereserve-viewer
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
rules:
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
  name: nodereserve-stop-notebooks
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [kubeflow.org]
    resources: [notebooks, workspaces]
    verbs: [get, patch]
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
  # For the messages that have not been delivered yet.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [reserve-outbox]
    verbs: [get, patch]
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
            - --time-zone=UTC
            - --ledger-keep-days=800
            - --shutdown-delay=5s
            - --log-level=info
            - --log-format=json
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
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
    admissions.enforcer/disabled: "true"
  annotations:
    admissions.enforcer/disabled: "true"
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
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - "kube-system"
            - "gpu-operator"
            - "nvidia-gpu-operator"
            - "nodereserve"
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
    admissions.enforcer/disabled: "true"
  annotations:
    admissions.enforcer/disabled: "true"
    # The plugin learns from these how the webhook was installed. Editing them changes no hook.
    nodereserve.dev/namespace: "nodereserve"
    nodereserve.dev/exempt-namespaces: "kube-system,gpu-operator,nvidia-gpu-operator,nodereserve"
    nodereserve.dev/kube-schedulers: ""
    nodereserve.dev/schema-revision: "3"
    nodereserve.dev/scheduled-drain: "false"
    nodereserve.dev/kueue: "false"
    nodereserve.dev/bookings: "false"
    nodereserve.dev/taint-keys: ""
webhooks:
  # `closed` and `open` get the same verdicts and never both match. They differ during an outage.
  - name: closed.nodereserve.dev
    failurePolicy: Fail
    timeoutSeconds: 2
    sideEffects: NoneOnDryRun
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
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - "kube-system"
            - "gpu-operator"
            - "nvidia-gpu-operator"
            - "nodereserve"
    matchConditions:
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
    sideEffects: NoneOnDryRun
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
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - "kube-system"
            - "gpu-operator"
            - "nvidia-gpu-operator"
            - "nodereserve"
    matchConditions:
      - name: fails-open
        expression: |-
          (object.spec.?nodeName.orValue("") == ""
            ? object.spec.?tolerations.orValue([])
                .filter(t, t.?effect.orValue("") in ["", "NoSchedule"])
                .filter(t, request.operation == "CREATE" || !(t in oldObject.spec.?tolerations.orValue([])))
                .map(t, t.?key.orValue(""))
                .exists(key, key == "node.kubernetes.io/unschedulable" || !key.startsWith("node.kubernetes.io/"))
            : request.operation == "CREATE")
          && !((object.spec.?nodeName.orValue("") == ""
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
    sideEffects: NoneOnDryRun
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
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - "kube-system"
            - "gpu-operator"
            - "nvidia-gpu-operator"
            - "nodereserve"
    matchConditions:
      - name: not-the-scheduler
        expression: |-
          request.userInfo.username != "system:kube-scheduler"
---
# A template's drain is its author's consent to evictions, and a decision names who made it.
# It is installed either way, so that nothing can be lying in wait when bookings are turned on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodereserve-bookings
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelled out, or a server-side apply conflicts with them.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [nodereserve.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [bookingpolicies, bookingdecisions]
        scope: "*"
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != "system:serviceaccount:nodereserve:reserve-webhook"
  variables:
    - name: written
      expression: 'oldObject == null ? [dyn(object)] : [dyn(oldObject), dyn(object)]'
  validations:
    - expression: >-
        !variables.written.exists(it, it.?spec.?template.?drain.hasValue())
        || authorizer.group("").resource("pods").subresource("eviction").check("create").allowed()
      reason: Forbidden
      message: a policy with template.drain lets tenants have pods evicted, so writing it needs the right to create pods/eviction in every namespace
    - expression: >-
        !variables.written.exists(it, it.?spec.?template.?drain.?stopNotebooks.orValue(false))
        || authorizer.group("kubeflow.org").resource("notebooks").check("patch").allowed()
      reason: Forbidden
      message: template.drain.stopNotebooks needs the right to patch notebooks in every namespace, which the ClusterRole nodereserve-stop-notebooks has
    - expression: >-
        !variables.written.exists(it, it.?spec.?template.?drain.?requeueJobs.orValue(false))
        || authorizer.group("kueue.x-k8s.io").resource("workloads").check("patch").allowed()
      reason: Forbidden
      message: template.drain.requeueJobs needs the right to patch workloads in every namespace, which the ClusterRole nodereserve-requeue-jobs has
    # Whoever may act as anyone may also restore what others decided.
    - expression: >-
        request.resource.resource != "bookingdecisions"
        || dyn(object).?spec.?by.orValue("") == request.userInfo.username
        || authorizer.group("").resource("users").check("impersonate").allowed()
      reason: Forbidden
      message: spec.by has to be your own user name, unless you may impersonate users
---
# A stored drain evicts with the controller's rights, so writing one takes the same rights.
# It is installed either way, so that none can be lying in wait when scheduledDrain is turned on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodereserve-drain
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelled out, or a server-side apply conflicts with them.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [nodereserve.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodereservations, nodereservations/status]
        scope: "*"
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != "system:serviceaccount:nodereserve:reserve-webhook"
  variables:
    - name: old
      expression: 'oldObject == null ? dyn({}) : dyn(oldObject)'
    - name: new
      expression: 'object == null ? dyn({}) : dyn(object)'
    - name: written
      expression: 'object == null ? [] : [variables.old, variables.new]'
    - name: mayEvict
      expression: authorizer.group("").resource("pods").subresource("eviction").check("create").allowed()
  validations:
    - expression: '!variables.written.exists(it, it.?spec.?drain.hasValue()) || variables.mayEvict'
      reason: Forbidden
      message: a reservation with spec.drain has pods evicted, so writing it needs the right to create pods/eviction in every namespace
    - expression: >-
        !variables.written.exists(it, it.?spec.?drain.?stopNotebooks.orValue(false))
        || authorizer.group("kubeflow.org").resource("notebooks").check("patch").allowed()
      reason: Forbidden
      message: spec.drain.stopNotebooks needs the right to patch notebooks in every namespace, which the ClusterRole nodereserve-stop-notebooks has
    - expression: >-
        !variables.written.exists(it, it.?spec.?drain.?requeueJobs.orValue(false))
        || authorizer.group("kueue.x-k8s.io").resource("workloads").check("patch").allowed()
      reason: Forbidden
      message: spec.drain.requeueJobs needs the right to patch workloads in every namespace, which the ClusterRole nodereserve-requeue-jobs has
    # Else a notice could be forged before someone else adds the drain.
    - expression: >-
        size(variables.new.?status.?told.orValue([])) == 0
        || variables.new.status.told == variables.old.?status.?told.orValue([])
        || variables.mayEvict
      reason: Forbidden
      message: status.told decides when pods are evicted, so writing it needs the right to create pods/eviction in every namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodereserve-bookings
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: nodereserve-bookings
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodereserve-drain
  labels:
    app.kubernetes.io/name: reserve-webhook
    app.kubernetes.io/part-of: nodereserve
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: nodereserve-drain
  validationActions: [Deny]
