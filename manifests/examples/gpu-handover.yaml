# Close four GPU nodes that are to leave the cluster. Nothing new lands on them, and nothing is evicted.
#
#   kubectl reserve blockers gpu-handover    what still runs there, and whose it is
#   kubectl reserve notify gpu-handover      one notice per owner
#   kubectl reserve drain gpu-handover       evict what may be evicted
#   kubectl reserve handover gpu-handover    check that the GPUs are clear, and record it
apiVersion: nodereserve.dev/v1
kind: NodeReservation
metadata:
  name: gpu-handover
spec:
  mode: Closed
  nodes:
    names: [wrk-94, wrk-95, wrk-96, wrk-101]
  # A cordon that lasts for weeks would stall OpenShift's updates.
  closeWith: Taint
  # The class's notebooks may not be stopped without notice.
  protect:
    - namespaces: [class-ds1]
      workloads: [notebook]
  # Shown and announced. Passing it evicts nothing.
  emptyBy: "2027-02-01T00:00:00Z"
  reason: GPUs for the bare-metal pool
  contact: ops@example.org
