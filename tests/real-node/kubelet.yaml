apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /run/private/volume-plugins
resolvConf: ""
# The machine's cgroups are not ours to arrange. So a container's cgroup is /k8s.io/ID, without the pod's UID.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
# The machine's swap and disk space are none of a test's business.
failSwapOn: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
# Only the private network can reach this kubelet.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
