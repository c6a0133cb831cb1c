# Keep two nodes for Spark executors, so that drivers and services can never fill the cluster.
# Leave enough nodes open for the drivers.
#
# The taint is a key that the application already tolerates. Add it to the chart's taintKeys, or
# leave `taints` out to get nodereserve.dev/reserved=spark.
apiVersion: nodereserve.dev/v1
kind: NodeReservation
metadata:
  name: spark
spec:
  mode: Dedicated
  nodes:
    names: [wrk-1, wrk-2]
  taints:
    - {key: piezoRestriction, value: executors, effect: NoSchedule}
  admit:
    - namespaces: [spark]
      workloads: [spark-executor]
      # Executors spill onto open nodes when these are full. Require would keep them here.
      placement: Prefer
  reason: Spark executors
  contact: ops@example.org
