# shellcheck shell=bash
# The pod network of both sides: a bridge and fixed routes.

# network OWN_NUMBER ADDRESS...
network() {
  local own=$1 number=0 address
  install -D -m 644 /dev/stdin /etc/cni/net.d/10-bridge.conflist <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
 "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.$own.0/24"}]]}}]}
JSON
  for address in "${@:2}"; do
    ((number == own)) || ip route replace "10.244.$number.0/24" via "$address"
    ((++number))
  done
}
