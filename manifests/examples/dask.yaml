# Follow an autoscaled pool of Dask workers, which may have no nodes at the moment.
#
# The pool's nodes are born with this label and taint, so the reservation adopts the taint and
# leaves it when released. Workers get a toleration for both spellings of Dask's key.
# Add k8s.dask.org_dedicated to the chart's taintKeys.
apiVersion: nodereserve.dev/v1
kind: NodeReservation
metadata:
  name: dask
spec:
  mode: Dedicated
  nodes:
    selector:
      matchLabels:
        k8s.dask.org/node-purpose: worker
  taints:
    - {key: k8s.dask.org_dedicated, value: worker, effect: NoSchedule}
  admit:
    - namespaces: [jupyterhub]
      workloads: [dask-worker]
      # A worker that can run nowhere else makes the autoscaler grow this pool.
      placement: Require
  # Other pods may already tolerate this taint: keep them off the pool without refusing them.
  strangerPolicy: Steer
  reason: Dask workers
  contact: hub-admins@example.org
