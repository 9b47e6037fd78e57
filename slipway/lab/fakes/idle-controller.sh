#!/bin/sh
# A fake for a cloud's controller manager, its CSI drivers and their sidecars. It manages nothing. As its flags
# ask, it answers the liveness probe, and takes the Lease that the real program would.
# shellcheck source=/dev/null
. /nodes-api.sh
: "${account?}"
trap exit TERM

# take LEASE: it fails only if the Lease neither was created nor exists.
take() {
  curl --silent --show-error --max-time 10 --output /dev/null --write-out '%{http_code}' --cacert "$account/ca.crt" \
    --header "Authorization: Bearer $(cat "$account/token")" \
    --json "{\"metadata\": {\"name\": \"$1\"}, \"spec\": {\"holderIdentity\": \"$KUBE_NODE_NAME\"}}" \
    "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/apis/coordination.k8s.io/v1/namespaces/kube-system/leases" |
    grep -q '^201\|^409'
}

for flag; do
  case $flag in
    --http-endpoint=*) httpd -p "${flag#*=}" -h /www ;;
    --secure-port=*)
      openssl req -config /dev/null -x509 -newkey ed25519 -noenc -subj /CN=fake -keyout /tmp/key -out /tmp/certificate
      (cd /www && exec openssl s_server -quiet -WWW -accept "127.0.0.1:${flag#*=}" -key /tmp/key -cert /tmp/certificate) &
      ;;
  esac
done

# One image plays every program. A sidecar is known by a flag that only it gets, and on Azure its driver by its account.
[ -n "${driver-}" ] ||
  driver=$(cut -d . -f 2 "$account/token" | tr _- /+ | base64 -d 2>/dev/null | sed -n 's/.*csi-azure\([a-z]*\)-.*/\1/p')-csi-azure-com
case "$*" in
  *--leader-elect=true*) lease=cloud-controller-manager ;;
  *--extra-create-metadata*) lease=$driver ;;
  *--worker-threads* | *--default-fstype*) lease=external-attacher-leader-$driver ;;
  *--leader-election*) lease=external-resizer-$driver ;;
  *) lease= ;;
esac
until [ -z "$lease" ] || take "$lease"; do sleep 2; done
sleep infinity &
wait
