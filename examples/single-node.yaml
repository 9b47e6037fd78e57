# One server that is both the control plane and the place for workloads.
config:
  slipway:cluster:
    version: "1.34.3"
    endpoint: api.example.net  # a name of its own lets more control planes join later
    network: routed
  slipway:nodes:
    solo: {role: control-plane, address: 192.0.2.11, schedulable: true}
