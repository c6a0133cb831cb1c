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
