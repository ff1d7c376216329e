apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
resolvConf: ""
makeIPTablesUtilChains: false
oomScoreAdj: 0
volumePluginDir: /var/lib/cluster/volume-plugins
kubeAPIQPS: 500
kubeAPIBurst: 500
# The machine's load must evict no pod and remove no image.
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
