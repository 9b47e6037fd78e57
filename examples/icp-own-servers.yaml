# IBM Cloud Private's Community Edition on a team's own servers, behind a bastion.
# The master is also the boot node and the management node.
config:
  slipway:icp:
    name: staging
    image: ibmcom/icp-inception:3.1.2
    clusterAddress: icp.example.net
    podCidr: 10.1.0.0/16
    serviceCidr: 10.0.0.0/16
    docker: {version: "18.03.1"}
    config:
      calico_ip_autodetection_method: can-reach=192.0.2.11
    hooks:
      postinstall: docker ps
  slipway:ssh:
    user: ops
    bastion: jump.example.net
  slipway:nodes:
    master-1: {hostGroups: master, address: 192.0.2.11}
    edge-1: {hostGroups: [proxy, worker], address: 192.0.2.21}
    worker-1: {address: 192.0.2.22}
