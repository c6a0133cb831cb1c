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
