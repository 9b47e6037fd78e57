# shellcheck shell=bash
# What kubeadm's documentation does on one host, and what Slipway's defaults add to it. The first argument names the step.
# Binaries come from the release site, as in its section "Without a package manager".
set -euo pipefail
: "${MIRROR?}" "${ENDPOINT?}" "${ETCD_TAG?}" "${VERSION?}" "${PAUSE?}" "${AUDIT_POLICY?}" "${APPROVER?}" "${APPROVER_UNIT?}" "${OBJECTS?}"
export KUBECONFIG=/etc/kubernetes/admin.conf DEBIAN_FRONTEND=noninteractive
waiver=--ignore-preflight-errors=NumCPU,SystemVerification
own_address=$(cut -d' ' -f3 <<<"$SSH_CONNECTION")

put() { install -D -m 644 /dev/stdin "$1"; }

download() {
  local program url
  for program; do
    url=$MIRROR/release/v$VERSION/bin/linux/$(dpkg --print-architecture)/$program
    curl --silent --fail --output "/usr/local/bin/$program.new" "$url"
    sha256sum --check --quiet <<<"$(curl --silent --fail "$url.sha256")  /usr/local/bin/$program.new"
    chmod 755 "/usr/local/bin/$program.new"
    mv "/usr/local/bin/$program.new" "/usr/local/bin/$program"
  done
}

runtime() {
  put /etc/containerd/certs.d/_default/hosts.toml <<<"[host.\"$MIRROR\"]"
  # Written first, so that the package starts containerd with it.
  put /etc/containerd/config.toml <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "registry.k8s.io/pause:$PAUSE"
  cni.bin_dir = "/opt/cni/bin"
  registry.config_path = "/etc/containerd/certs.d"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options.SystemdCgroup = true
TOML
  apt-get update --quiet
  apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-confold containerd containernetworking-plugins iptables bird2
  # Pod networks add their own plugins to this folder.
  mkdir -p /opt/cni
  cp -r /usr/lib/cni /opt/cni/bin
}

own_pod_cidr() { kubectl get node "$HOSTNAME" --output 'jsonpath={.spec.podCIDR}' | grep .; }

# A bridge for the pod addresses that the cluster has given this Node. BIRD exchanges their routes by RIP.
network() {
  local pod_cidr
  pod_cidr=$(KUBECONFIG=/etc/kubernetes/kubelet.conf again own_pod_cidr)
  put /etc/cni/net.d/10-bridge.conflist <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
 "ipam": {"type": "host-local", "ranges": [[{"subnet": "$pod_cidr"}]]}}]}
JSON
  put /etc/bird/bird.conf <<BIRD
router id $own_address;
protocol device {}
protocol static { ipv4; route $pod_cidr blackhole; }
protocol kernel { ipv4 { export where source = RTS_RIP; }; }
protocol rip { ipv4 { import all; export where source = RTS_STATIC; }; interface "eth0" {}; }
BIRD
  systemctl reload bird
  flush
}

# The key guards nothing: the lab has no uplink.
api_server_files() {
  put /etc/kubernetes/api/audit.json <<<"$AUDIT_POLICY"
  put /etc/kubernetes/api/encryption.yaml <<YAML
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [secrets], providers: [{secretbox: {keys: [{name: key, secret: "$(head -c 32 /dev/zero | base64)"}]}}]}]
YAML
}

# From the image, so that they match the server. A restore and every check of etcd's health need them.
etcd_tools() {
  local manifest blobs=/var/lib/containerd/io.containerd.content.v1.content/blobs/sha256
  manifest=$(ctr --namespace k8s.io images list | grep "^registry.k8s.io/etcd:" | grep -oP 'sha256:\K\w+')
  # The lab's image has its programs in its last layer.
  tar --extract --file "$blobs/$(grep -oP 'sha256:\K\w+' "$blobs/$manifest" | tail -n 1)" --directory / --wildcards '*bin/etcd?tl'
  etcdctl version
}

# Pods reach other networks, and certificates are renewed.
node_units() {
  put /etc/systemd/system/masquerade.service <<'UNIT'
[Service]
Type=oneshot
ExecStart=iptables --table nat --append POSTROUTING --source 10.244.0.0/16 ! --destination 10.244.0.0/16 --jump MASQUERADE
[Install]
WantedBy=multi-user.target
UNIT
  put /etc/systemd/system/renew.service <<<$'[Service]\nExecStart=kubeadm certs renew all'
  put /etc/systemd/system/renew.timer <<<$'[Timer]\nOnCalendar=quarterly\n[Install]\nWantedBy=timers.target'
}

# Slipway's own service, since Kubernetes has none that checks the addresses in a kubelet's request.
approver() {
  install -D /dev/stdin /opt/slipway/bin/approve-kubelets <<<"$APPROVER"
  put /etc/systemd/system/approver.service <<<"$APPROVER_UNIT"
  systemctl enable --no-reload --now approver
}

# What has been written so far survives a power cut.
flush() { sync --file-system /etc /opt /usr/local /var/lib; }

kubelet_unit() {
  put /etc/systemd/system/kubelet.service <<'UNIT'
[Unit]
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS \
  --cgroups-per-qos=false --enforce-node-allocatable=
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
UNIT
  systemctl enable kubelet masquerade renew.timer
  systemctl start masquerade renew.timer
}

kernel() {
  put /etc/modules-load.d/k8s.conf <<<$'overlay\nbr_netfilter'
  modprobe --all overlay br_netfilter || true
  put /etc/systemd/system/swap.d/off.conf <<<$'[Unit]\nConditionPathExists=/nonexistent'
  put /etc/systemd/networkd.conf.d/k8s.conf <<<$'[Network]\nManageForeignRoutes=no'
  put /etc/sysctl.d/k8s.conf <<<"net.ipv4.ip_forward = 1"
  sysctl --quiet --load /etc/sysctl.d/k8s.conf
}

# prepare 'IMAGE...' NUMBER
prepare() {
  local downloads image pulls=()
  download kubeadm kubelet kubectl &
  downloads=$!
  kernel
  (($2 >= 3)) || api_server_files
  runtime
  for image in $1; do
    ctr --namespace k8s.io images pull --local --hosts-dir /etc/containerd/certs.d "registry.k8s.io/$image" >/dev/null &
    pulls+=($!)
  done
  node_units
  kubelet_unit
  for pid in "$downloads" "${pulls[@]}"; do wait "$pid"; done
  (($2 >= 3)) || etcd_tools
  flush
}

init() {
  put /root/kubeadm.yaml <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $own_address}
certificateKey: "$1"
bootstrapTokens: [{token: "$2"}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$VERSION
controlPlaneEndpoint: "$ENDPOINT"
networking: {podSubnet: 10.244.0.0/16}
etcd: {local: {imageTag: $ETCD_TAG}}
apiServer:
  extraArgs:
  - {name: audit-log-path, value: /var/log/kubernetes/audit.log}
  - {name: audit-policy-file, value: /etc/kubernetes/api/audit.json}
  - {name: encryption-provider-config, value: /etc/kubernetes/api/encryption.yaml}
  - {name: kubelet-certificate-authority, value: /etc/kubernetes/pki/ca.crt}
  extraVolumes:
  - {name: api, hostPath: /etc/kubernetes/api, mountPath: /etc/kubernetes/api}
  - {name: audit, hostPath: /var/log/kubernetes, mountPath: /var/log/kubernetes, pathType: DirectoryOrCreate}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
evictionHard: {nodefs.available: 500Mi}
imageGCHighThresholdPercent: 100
serverTLSBootstrap: true
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: {maxPerCore: 0}
YAML
  kubeadm init --config /root/kubeadm.yaml --upload-certs "$waiver"
  approver
  flush
}

# The file gives a joining host the authority at once. With a hash it would wait for the token to be signed.
# The approver is told the nodes' addresses first, and the pods for `prove` start during the joins.
discovery() {
  kubectl apply --server-side --validate=false --filename /dev/fd/3 --filename - 3<<<"$OBJECTS" >&2 <<YAML
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: probe}
spec: {selector: {matchLabels: {app: probe}}, template: {
  metadata: {labels: {app: probe}}, spec: {terminationGracePeriodSeconds: 0, tolerations: [{operator: Exists}],
  containers: [{name: pause, image: "registry.k8s.io/pause:$PAUSE"}]}}}
YAML
  kubectl --namespace kube-public get configmap cluster-info --output 'jsonpath={.data.kubeconfig}' | base64 -w0
}

# A control plane's kubelet asks its own API server for a certificate before that is up, and then pauses.
hasten_kubelet() {
  again curl --silent --fail --insecure "https://$own_address:6443/readyz"
  [[ -e /var/lib/kubelet/pki/kubelet-client-current.pem ]] || systemctl try-restart kubelet
}

# join TOKEN DISCOVERY [CERTIFICATE_KEY]
join() {
  if [[ -n ${3:-} ]]; then hasten_kubelet &>/dev/null & fi
  base64 --decode <<<"$2" >/root/discovery.conf
  kubeadm join --discovery-file /root/discovery.conf --tls-bootstrap-token "$1" "$waiver" \
    ${3:+--control-plane --certificate-key "$3" --apiserver-advertise-address "$own_address"}
  [[ -z ${3:-} ]] || approver
  flush
}

# As a person would, it tries again while the API server restarts.
again() {
  local deadline=$((SECONDS + 300))
  until "$@"; do
    ((SECONDS < deadline)) || return
    sleep 0.5
  done
}

is_ready() {
  local template='{range .items[*]}{.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}'
  (($(kubectl get nodes --output "jsonpath=$template" | grep -cx "v$VERSION True") >= $1))
}

ready() { again is_ready "$1"; }
drain() { again kubectl drain "$1" --ignore-daemonsets; }
uncordon() { again kubectl uncordon "$1"; }

# serves NAME...: asks each kubelet through the API server.
serves() {
  local name
  for name; do kubectl get --raw "/api/v1/nodes/$name/proxy/healthz" || return; done
}

# prove COUNT NAME...: a pod on each of these nodes must reach the pods on all nodes, a Service and DNS.
prove() {
  local pods addresses name calls=() pid
  # shellcheck disable=SC2016
  local test='for ip; do busybox ping -c 1 -W 2 $ip; done
    busybox nc -w 2 10.96.0.1 443 </dev/null; busybox nslookup -type=a -timeout=2 kubernetes.default.svc.cluster.local'
  ready "$1"
  again serves "${@:2}"
  kubectl rollout status daemonset/probe --timeout 5m
  pods=$(kubectl get pods --output 'jsonpath={range .items[*]}{.spec.nodeName} {.metadata.name} {.status.podIP}{"\n"}{end}')
  mapfile -t addresses < <(cut -d' ' -f3 <<<"$pods")
  for name in "${@:2}"; do
    again kubectl exec "$(awk -v node="$name" '$1 == node { print $2 }' <<<"$pods")" -- sh -ec "$test" - "${addresses[@]}" &
    calls+=($!)
  done
  for pid in "${calls[@]}"; do wait "$pid"; done
  kubectl delete daemonset probe --wait=false
}

upgrade_first() {
  download kubeadm
  kubeadm upgrade plan "v$VERSION" "$waiver"
  kubeadm upgrade apply --yes "v$VERSION" "$waiver"
}

upgrade_other() {
  download kubeadm
  kubeadm upgrade node "$waiver"
}

upgrade_kubelet() {
  download kubelet kubectl
  systemctl daemon-reload
  systemctl restart kubelet
}

"$@" </dev/null
