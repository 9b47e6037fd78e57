node_labels: {accelerator: a100}
node_taints: ["nvidia.com/gpu=present:NoSchedule"]
kubelet_max_pods: 30
kubelet_custom_flags: ["--v 4"]
system_memory_reserved: 2Gi
additional_sysctl: [{name: vm.max_map_count, value: 262144}]
containerd_additional_runtimes:
  - {name: nvidia, type: io.containerd.runc.v2, options: {BinaryName: /usr/bin/nvidia-container-runtime}}
