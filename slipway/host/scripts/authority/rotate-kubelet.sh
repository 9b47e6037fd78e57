# shellcheck shell=bash
# One step of a rotation of the CAs, for a kubelet. `authority` is the new CA's certificate. Nothing here is a secret,
# because on a node without SSH this text is part of a pod.
. lib/base.sh
. lib/authority.sh
. lib/kubelet/watch.sh
: "${step?}" "${node_name?}" "${authority?}"
exclusive

certificates=/var/lib/kubelet/pki
client=$certificates/kubelet-client-current.pem
server=$certificates/kubelet-server-current.pem
printf %s "$authority" >"$work/ca.crt"

as_kubelet() {
  kubectl --kubeconfig /etc/kubernetes/kubelet.conf --cache-dir /run/slipway/kubectl --request-timeout "$(scaled 10)s" "$@"
}

is_new() { openssl verify -no_check_time -CAfile "$work/ca.crt" "$1" &>/dev/null; }

was_signed() {
  as_kubelet get "$1" --output 'jsonpath={.status.certificate}' | base64 --decode >"$work/client.crt" && [[ -s $work/client.crt ]]
}

# A controller manager may take a moment to read the new CA, and signs with the old one until then.
request_certificate() {
  local request
  request=$(as_kubelet create --validate=false --output name --filename - <<<"{
    \"apiVersion\": \"certificates.k8s.io/v1\", \"kind\": \"CertificateSigningRequest\", \"metadata\": {\"generateName\": \"slipway-\"},
    \"spec\": {\"signerName\": \"kubernetes.io/kube-apiserver-client-kubelet\", \"usages\": [\"digital signature\", \"client auth\"],
      \"request\": \"$(base64 --wrap 0 "$work/client.csr")\"}}") && within 60 was_signed "$request" && is_new "$work/client.crt" && return
  sleep 3
  return 1
}

# It asks as the kubelet does when it renews, so the key stays here, and the old certificate works until the new one does.
renew_client_certificate() {
  local file
  openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj "/O=system:nodes/CN=system:node:$node_name" \
    -keyout "$work/client.key" -out "$work/client.csr" 2>/dev/null
  waiting "for the kubelet's new certificate"
  within 180 request_certificate || fail "its kubelet got no certificate from the new CA" "See \`kubectl get csr\`."
  file=$certificates/kubelet-client-$(date +%Y-%m-%d-%H-%M-%S).pem
  cat "$work"/client.{crt,key} | put "$file" 600
  ln -sfn "$file" "$client"
}

expects_serving_certificate=false
case $step in
  trust) trust_also "$pki/ca.crt" "$authority" ;;
  renew)
    is_new "$client" || renew_client_certificate
    # An old kubeadm put the first certificate of a control plane's kubelet into this file.
    sed -E "s#^( *client-(certificate|key))-data: .*#\1: $client#" /etc/kubernetes/kubelet.conf | overwrite /etc/kubernetes/kubelet.conf
    [[ ! -e $server ]] || is_new "$server" || rm "$certificates"/kubelet-server-*.pem
    ! grep -qx 'serverTLSBootstrap: true' /var/lib/kubelet/config.yaml || expects_serving_certificate=true
    ;;
  drop) trust_only "$pki/ca.crt" "$authority" ;;
esac
update_kubeconfigs
flush

restart_kubelet "for the kubelet to report" ||
  fail "its kubelet did not come back: $complaint" "See \`journalctl -u kubelet\` there."
! $expects_serving_certificate || within 180 is_new "$server" ||
  fail "its kubelet got no serving certificate from the new CA" "See \`kubectl get csr\`."
