# Three control planes and two workers on a team's own servers, behind a bastion.
config:
  slipway:cluster:
    version: "1.34.3"
    virtualIp: 192.0.2.10
    network: routed
    apiServer:
      certSANs: [api.example.net]
    protect: true
  slipway:ssh:
    user: ops
    bastion: jump.example.net
  slipway:nodes:
    cp-1: {role: control-plane, address: 192.0.2.11}
    cp-2: {role: control-plane, address: 192.0.2.12}
    cp-3: {role: control-plane, address: 192.0.2.13}
    web-1:
      address: 192.0.2.21
      labels: {rack: a}
    db-1:
      address: db-1.example.net
      privateAddress: 192.0.2.22
      labels: {rack: b}
      taints: ["db=true:NoSchedule"]
