# shellcheck shell=bash
# What kubeadm's documentation does on one host. The first argument names the step.
# Binaries come from the release site, as in its section "Without a package manager".
set -euo pipefail
: "${MIRROR?}" "${ENDPOINT?}" "${ETCD_TAG?}" "${VERSION?}" "${PAUSE?}"
export KUBECONFIG=/etc/kubernetes/admin.conf DEBIAN_FRONTEND=noninteractive
waiver=--ignore-preflight-errors=NumCPU,SystemVerification
own_address=$(cut -d' ' -f3 <<<"$SSH_CONNECTION")

put() { install -D -m 644 /dev/stdin "$1"; }

download() {
  local program
  for program; do
    curl --silent --fail --output "/usr/local/bin/$program.new" "$MIRROR/release/v$VERSION/bin/linux/$(dpkg --print-architecture)/$program"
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
  cni.bin_dir = "/usr/lib/cni"
  registry.config_path = "/etc/containerd/certs.d"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options.SystemdCgroup = true
TOML
  apt-get update --quiet
  apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-confold containerd containernetworking-plugins iptables
}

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
  systemctl enable kubelet
}

forward() {
  put /etc/sysctl.d/k8s.conf <<<"net.ipv4.ip_forward = 1"
  sysctl --quiet --load /etc/sysctl.d/k8s.conf
}

prepare() {
  forward
  network "$@"
  runtime
  download kubeadm kubelet kubectl
  kubelet_unit
}

# prepare_at_once 'IMAGE...' OWN_NUMBER ADDRESS...
prepare_at_once() {
  local downloads image pulls=()
  download kubeadm kubelet kubectl &
  downloads=$!
  forward
  network "${@:2}"
  runtime
  for image in $1; do
    ctr --namespace k8s.io images pull --hosts-dir /etc/containerd/certs.d "registry.k8s.io/$image" >/dev/null &
    pulls+=($!)
  done
  kubelet_unit
  for pid in "$downloads" "${pulls[@]}"; do wait "$pid"; done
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
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
evictionHard: {nodefs.available: 500Mi}
imageGCHighThresholdPercent: 100
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: {maxPerCore: 0}
YAML
  kubeadm init --config /root/kubeadm.yaml --upload-certs "$waiver"
}

# The file gives a joining host the authority at once. With a hash it would wait for the token to be signed.
discovery() { kubectl --namespace kube-public get configmap cluster-info --output 'jsonpath={.data.kubeconfig}' | base64 -w0; }

# join TOKEN DISCOVERY [CERTIFICATE_KEY]
join() {
  base64 --decode <<<"$2" >/root/discovery.conf
  kubeadm join --discovery-file /root/discovery.conf --tls-bootstrap-token "$1" "$waiver" \
    ${3:+--control-plane --certificate-key "$3" --apiserver-advertise-address "$own_address"}
}

# As a person would, it tries again while the API server restarts.
again() {
  local deadline=$((SECONDS + 300))
  until "$@"; do
    ((SECONDS < deadline))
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

"$@"
