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
