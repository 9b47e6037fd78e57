# shellcheck shell=bash disable=SC2034
# The links of the routed network, Calico, Cilium, flannel, kube-proxy and the DNS cache.
# A pod's own has a name of a fixed length.
pod_links=(cni0 'cali???????????' vxlan.calico vxlan-v6.calico wireguard.cali wg-v6.cali bpfin.cali bpfout.cali
  'cilium_*' 'lxc????????????' lxc_health 'flannel.*' 'flannel-v6.*' 'flannel-wg*' flannel0 kube-ipvs0 nodelocaldns)
