# shellcheck shell=bash disable=SC2016
# A service on each control plane, which approves kubelets' requests for serving certificates. It never denies one, so
# that a person or another approver still can decide. Several may run at once, since they decide alike.
#
# With `--log-in` it runs as root, and signs the short-lived certificate with which it then runs without privileges.
. lib/base.sh
. lib/node.sh
. lib/kubelet/requests.sh
: "${user?}" "${fixed_nodes?}" "${reported_names?}" "${cloud?}" "${reserved_names[*]-}" "${reserved_ranges[*]-}"
cd "${RUNTIME_DIRECTORY?}"

if [[ ${1:-} == --log-in ]]; then
  # Only the service's own user can enter this folder.
  openssl ecparam -name prime256v1 -genkey -noout >client.key
  openssl req -new -key client.key -subj "/CN=$user" |
    openssl x509 -req -CA "$pki/ca.crt" -CAkey "$pki/ca.key" -set_serial "0x$(openssl rand -hex 15)" -days 1 \
      -extfile <(echo extendedKeyUsage=clientAuth) >client.crt
  cat "$pki/ca.crt" >ca.crt
  local_server >server
  openssl x509 -in "$pki/apiserver.crt" -noout -ext subjectAltName | grep -oP '(DNS|IP Address):\K[^,]+' >api-names
  exit
fi

signer=spec.signerName=kubernetes.io/kubelet-serving
declare -A reserved=() owner=() claimants=() told=() uninitialized_at=()
mapfile -t api_names <api-names
for name in "${reserved_names[@]}" "${api_names[@]}"; do key_of "$name" && reserved[$key]=yes; done

kube() {
  kubectl --kubeconfig /dev/null --server "$(<server)" --certificate-authority ca.crt --client-certificate client.crt \
    --client-key client.key --cache-dir cache --request-timeout 20s --namespace kube-system "$@"
}

entries_of() { kube get configmap "$1" --output 'go-template={{range $key, $value := .data}}{{$key}} {{$value}}{{"\n"}}{{end}}'; }

# Prints `NAME UID CREATED IS_INITIALIZED ADDRESS...` for each Node.
list_nodes() {
  kube get nodes --output 'go-template={{range .items}}{{with .metadata}}{{.name}} {{.uid}} {{.creationTimestamp}}{{end}}
    {{- $done := true}}{{range .spec.taints}}{{if eq .key "node.cloudprovider.kubernetes.io/uninitialized"}}{{$done = false}}{{end}}{{end}}
    {{- " "}}{{$done}}{{range .status.addresses}} {{urlquery .address}}{{end}}{{"\n"}}{{end}}' | sed 's/%3A/:/g'
}

# Fills `owner` and `claimants`. Slipway does not know the addresses of an autoscaled node, or those that a cloud
# controller adds. So they are recorded while the node is new, and what its kubelet writes later does not count.
load_nodes() {
  local fixed recorded nodes node words word uid created is_initialized settled now patch=''
  local -A is_plain=() record=()
  fixed=$(entries_of "$fixed_nodes") && recorded=$(entries_of "$reported_names") && nodes=$(list_nodes) || return
  owner=() claimants=() has_new=false settled=$(date -u -d '-10 minutes' +%FT%TZ) now=$(date -u -d now +%FT%TZ)
  [[ -z $fixed ]] || while read -r node words; do
    [[ $words == *"$cloud" ]] || is_plain[$node]=yes
    for word in "$node" ${words%"$cloud"}; do key_of "$word" && owner[$key]=$node; done
  done <<<"$fixed"
  [[ -z $recorded ]] || while read -r node words; do record[$node]=$words; done <<<"$recorded"
  [[ -z $nodes ]] || while read -r node uid created is_initialized words; do
    [[ -z ${is_plain[$node]:-} ]] || continue
    # A cloud controller lifts its taint before it adds the addresses.
    $is_initialized || uninitialized_at[$uid]=$now
    if [[ ${record[$node]:-} == "$uid "* ]]; then
      words=${record[$node]#* }
    elif [[ ${uninitialized_at[$uid]:-$created} < $settled && -n $words ]]; then
      patch+="\"$node\": \"$uid ${words:0:1000}\", "
    else
      has_new=true
    fi
    record[$node]=''
    for word in "$node" $words; do key_of "$word" && claimants[$key]+=" $node "; done
  done <<<"$nodes"
  for node in "${!record[@]}"; do [[ -z ${record[$node]} ]] || patch+="\"$node\": null, "; done
  [[ -z $patch ]] || kube patch configmap "$reported_names" --type merge --patch-file /dev/stdin <<<"{\"data\": {${patch%, }}}"
}

# Prints `USER NAME REQUEST` for each node's newest request that nobody has decided.
pending() {
  kube get certificatesigningrequests --field-selector "$signer" --sort-by .metadata.creationTimestamp --output \
    'go-template={{range .items}}{{if not .status.conditions}}{{$it := .}}{{range .spec.groups}}{{if eq . "system:nodes"}}
    {{- urlquery $it.spec.username}} {{urlquery $it.metadata.name}} {{$it.spec.request}}{{"\n"}}{{end}}{{end}}{{end}}{{end}}' |
    awk '$1 ~ /^system%3Anode%3A[a-z0-9.-]+$/ && $2 ~ /^[a-z0-9][a-z0-9.-]*$/ { newest[$1] = $0 } END { for (user in newest) print newest[user] }'
}

decide() {
  local requests node request encoded approved=()
  requests=$(pending) || return
  is_waiting=false
  [[ -n $requests ]] || return 0
  load_nodes || return
  while read -r node request encoded; do
    node=${node##*%3A}
    if may_have "$node" "$encoded"; then
      approved+=("$request")
      echo "Approving $request of $node for ${names[*]}"
    else
      is_waiting=true
      [[ ${told[$request]:-} == "$objection" ]] || echo "Not approving $request of $node: $objection"
      told[$request]=$objection
    fi
  done <<<"$requests"
  ((${#approved[@]} == 0)) || kube certificate approve "${approved[@]}" >/dev/null
}

# Decides whenever a request changes, and every 15 s while one waits, since a Node that was in its way may have gone.
# It looks as often while a Node is new, so that its addresses are recorded before a later request can add to them.
follow() {
  local status
  load_nodes && decide || return
  while true; do
    status=0
    read -rt 15 _ || status=$?
    ((status != 1)) || return 0
    while read -rt 0.1 _; do :; done
    if ((status == 0)) || $is_waiting; then decide || return; fi
    if $has_new; then load_nodes || return; fi
  done
}

# systemd starts it again with a new certificate: after an hour, or sooner if the API keeps failing.
for ((tries = 0; tries < 20 && SECONDS < 3400; tries++)); do
  exec {events}< <(exec curl --silent --fail --no-buffer --max-time 3600 --cacert ca.crt --cert client.crt --key client.key \
    "$(<server)/apis/certificates.k8s.io/v1/certificatesigningrequests?watch=1&timeoutSeconds=3500&fieldSelector=$signer")
  watcher=$!
  follow <&"$events" || true
  kill "$watcher" 2>/dev/null || true
  exec {events}<&-
  sleep 1
done
