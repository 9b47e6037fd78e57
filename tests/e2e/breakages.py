"""Ways to break a lab cluster with the nodes cp-1 and worker-1, and the test that each must pass."""

import re
from dataclasses import dataclass

from slipway.host import inventory
from slipway.lab.core.machine import Machine
from slipway.lab.core.network import Lab
from tests.support.project import eventually

_PRELUDE = 'export KUBECONFIG=/etc/kubernetes/admin.conf; k() { kubectl --namespace=kube-system "$@"; }; '
_MANIFESTS, _PKI = "/etc/kubernetes/manifests", "/etc/kubernetes/pki"
CP, WORKER = "cp-1", "worker-1"


@dataclass(frozen=True)
class Breakage:
    name: str
    node: str
    command: str
    """Breaks it, as root on `node`. `k` is kubectl for kube-system, on a control plane."""
    named: str
    """What `slipway status` and `pulumi up --refresh` must say."""
    probe: str
    """Prints something else while it is broken than before and afterwards. It shows the repair without Slipway."""
    advice: str = ""
    """If a person must repair it: what they must be told."""
    undo: str = ""
    """What that person does. By default it is the command in backticks that follows `advice`."""
    in_sample: bool = True
    """False if it takes long, or needs more settings than Pulumi.dev.yaml has."""


def _file(name, node, path, command, how="was edited", **options):
    probe = f"cksum <{path}; stat -Lc %a:%U:%G {path}"
    return Breakage(name, node, command.replace("FILE", path), f"{path} {how}", probe, **options)


def _gone(name, node, path, **options):
    return _file(name, node, path, "rm FILE", "is missing", **options)


def _unit(node, unit, verb, named, **options):
    probe = f"systemctl is-active {unit}; systemctl is-enabled {unit}"
    return Breakage(f"{unit}-{verb.split()[0]}", node, f"systemctl {verb} {unit}", f"{unit} {named}", probe, **options)


def _sysctl(name):
    return Breakage(name.rpartition(".")[2], WORKER, f"sysctl {name}=0", f"{name} is 0, not 1", f"sysctl {name}")


def _object(name, kind, called, command="", how="is missing", field="metadata.name", **options):
    probe = f"k get {kind} {called} --output='jsonpath={{.{field}}}'"
    command = command or f"k delete {kind} {called}"
    return Breakage(name, CP, command, f"the {kind} {called} {how}", probe, **options)


def _flag(component, flag):
    return rf"sed -i 's/^    - {component}$/&\n    - {flag}/' FILE"


def _rewrite(config_map, edit):
    return f"k get configmap {config_map} --output=yaml | sed '{edit}' | k replace --filename=-"


_ETCD_LOGIN = f"--cacert {_PKI}/etcd/ca.crt --cert {_PKI}/etcd/peer.crt --key {_PKI}/etcd/peer.key"
_ETCDCTL = f"etcdctl --endpoints https://127.0.0.1:2379 {_ETCD_LOGIN}"
_CONTAINERD = "/etc/containerd/config.toml"
_KUBELET_CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"
_IMAGE = "spec.template.spec.containers[0].image"

BREAKAGES = [
    # The control plane.
    _gone("scheduler-gone", CP, f"{_MANIFESTS}/kube-scheduler.yaml"),
    _gone("api-server-gone", CP, f"{_MANIFESTS}/kube-apiserver.yaml", in_sample=False),
    _gone("etcd-gone", CP, f"{_MANIFESTS}/etcd.yaml", in_sample=False),
    _file(
        "controller-manager-flag",
        CP,
        f"{_MANIFESTS}/kube-controller-manager.yaml",
        _flag("kube-controller-manager", "--terminated-pod-gc-threshold=7"),
        in_sample=False,
    ),
    _gone("admin-kubeconfig-gone", CP, "/etc/kubernetes/admin.conf", in_sample=False),
    _file("certificate-damaged", CP, f"{_PKI}/apiserver.crt", "echo oops >FILE", "is damaged", in_sample=False),
    _file("ca-key-readable", CP, f"{_PKI}/ca.key", "chmod 644 FILE", "has another owner or mode"),
    Breakage(
        "etcd-folder-owner",
        CP,
        "chown root /var/lib/etcd",
        "/var/lib/etcd has another owner or mode",
        "stat -c %a:%U:%G /var/lib/etcd",
        in_sample=False,
    ),
    _unit(CP, "slipway-approve-kubelets", "stop", "is not running", in_sample=False),
    _gone("etcdctl-gone", CP, "/opt/slipway/bin/etcdctl", in_sample=False),
    _unit(CP, "slipway-renew-certificates.timer", "disable --now", "is not running"),
    _unit(CP, "keepalived", "stop", "is not running", in_sample=False),
    # The kubelet and containerd.
    _file("kubelet-config", WORKER, "/var/lib/kubelet/config.yaml", "echo 'maxPods: 7' >>FILE"),
    _gone("kubelet-kubeconfig-gone", WORKER, "/etc/kubernetes/kubelet.conf"),
    _gone("kubelet-program-gone", WORKER, "/opt/slipway/v1.34.3/bin/kubelet", in_sample=False),
    Breakage(
        "kubelet-certificate-gone",
        WORKER,
        f"rm {_KUBELET_CERTIFICATE} && systemctl restart kubelet",
        "its kubelet has no valid client certificate",
        f"openssl x509 -noout -subject -in {_KUBELET_CERTIFICATE}",
        in_sample=False,
    ),
    _unit(WORKER, "kubelet", "stop", "is not running"),
    _unit(WORKER, "kubelet", "disable", "would not start at boot"),
    _unit(WORKER, "containerd", "stop", "is not running"),
    Breakage(
        "cgroup-driver",
        WORKER,
        f"sed -i 's/SystemdCgroup = true/SystemdCgroup = false/' {_CONTAINERD}",
        f"{_CONTAINERD} no longer has Slipway's SystemdCgroup",
        f"sort {_CONTAINERD}",
    ),
    _file("containerd-config-damaged", WORKER, _CONTAINERD, "echo '[oops' >>FILE", "is damaged"),
    # The pod network and the kernel.
    _unit(WORKER, "bird", "mask --now", "is not running"),
    _unit(WORKER, "slipway-routes", "stop", "is not running"),
    _file("bird-config", WORKER, "/etc/bird/bird.conf", "echo '# oops' >>FILE"),
    _gone("cni-config-gone", WORKER, "/etc/cni/net.d/10-slipway.conflist"),
    _gone("cni-plugin-gone", WORKER, "/opt/cni/bin/bridge", in_sample=False),
    Breakage(
        "bird-uninstalled",
        WORKER,
        "dpkg --remove bird2",
        "the package bird2 is missing",
        "systemctl is-active bird; systemctl is-enabled bird",
        in_sample=False,
    ),
    _sysctl("net.ipv4.ip_forward"),
    _gone("sysctl-file-gone", WORKER, "/etc/sysctl.d/zz-slipway.conf"),
    _file("users-file", WORKER, "/etc/motd.d/site", "echo oops >>FILE", in_sample=False),
    # The cluster's objects.
    _object("kube-proxy-deleted", "DaemonSet", "kube-proxy"),
    _object(
        "kube-proxy-config",
        "ConfigMap",
        "kube-proxy",
        _rewrite("kube-proxy", "s/masqueradeAll: false/masqueradeAll: true/"),
        "was edited",
        "data",
    ),
    _object("coredns-deleted", "Deployment", "coredns"),
    _object(
        "coredns-scaled",
        "Deployment",
        "coredns",
        "k scale deployment coredns --replicas=0",
        "is scaled to zero",
        "spec.replicas",
    ),
    _object(
        "coredns-image",
        "Deployment",
        "coredns",
        "k set image deployment/coredns coredns=registry.k8s.io/oops:1",
        "was edited",
        _IMAGE,
    ),
    _object("dns-service-deleted", "Service", "kube-dns", field="spec.clusterIP"),
    _object("kubeadm-config-deleted", "ConfigMap", "kubeadm-config", field="data"),
    _object(
        "kubelet-config-map",
        "ConfigMap",
        "kubelet-config",
        _rewrite("kubelet-config", "s/cgroupDriver: systemd/cgroupDriver: cgroupfs/"),
        "was edited",
        "data",
    ),
    _object("rotation-binding-deleted", "ClusterRoleBinding", "kubeadm:node-autoapprove-certificate-rotation"),
    # What a person must decide. test_status.py has the faults that need several control planes, or that only it sees.
    Breakage(
        "etcd-alarm",
        CP,
        f"""curl {_ETCD_LOGIN} https://127.0.0.1:2379/v3/maintenance/alarm \
            --data '{{"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": 1}}'""",
        "etcd is full",
        f"{_ETCDCTL} alarm list",
        advice="Run `slipway etcd recover`",
        undo=f"{_ETCDCTL} alarm disarm",
        in_sample=False,
    ),
    Breakage(
        "clock-ahead",
        CP,
        # Lab machines share this computer's clock.
        """printf '%s\\n' '#!/bin/sh' '[ "$*" != +%s ] || set -- -d "+1 day" +%s' 'exec /bin/date "$@"' |
            install /dev/stdin /usr/local/bin/date""",
        "its clock is 24 hours ahead",
        "command -v date",
        advice="Set the clock that is wrong",
        undo="rm /usr/local/bin/date",
        in_sample=False,
    ),
    Breakage(
        "admins-revoked",
        CP,
        "k delete clusterrolebinding kubeadm:cluster-admins",
        "kubeadm:cluster-admins",
        "k auth can-i list nodes",
        advice="run on cp-1:",
        in_sample=False,
    ),
    Breakage(
        "etcd-data-gone",
        CP,
        f"mv {_MANIFESTS}/etcd.yaml /root && while pidof etcd; do sleep 1; done && mv /var/lib/etcd/member /root",
        "etcd's data in /var/lib/etcd is missing",
        "ls /var/lib/etcd",
        advice="Otherwise run `slipway restore`",
        undo=f"mv -T /root/member /var/lib/etcd/member && mv /root/etcd.yaml {_MANIFESTS}",
        in_sample=False,
    ),
]
SETTINGS = {"virtualIp": "10.250.0.5", "files": {"/etc/motd.d/site": "Managed by Slipway\n"}}
"""What the whole table needs in the `cluster` section."""


def machine(stack, name):
    return Machine(Lab(stack.resources("lab:Network")[0]["outputs"]["lab"]), name)


def check(stack, breakage):
    """Breaks a healthy cluster, and leaves it healthy again."""
    host = machine(stack, breakage.node)

    def probe():
        return host.run("sh", "-c", f"{_PRELUDE}{{ {breakage.probe}; }} 2>/dev/null || true")

    healthy = probe()
    host.run("sh", "-c", _PRELUDE + breakage.command)
    assert probe() != healthy
    assert breakage.named in stack.slipway("status", ok=False)

    run = stack.up("--refresh", ok=None if breakage.advice else True)
    assert breakage.named in run
    assert "clearing what an earlier join left" not in run
    if breakage.advice:
        assert breakage.advice in run
        told = breakage.undo or re.search(r"`(.*?)`", run.text.partition(breakage.advice)[2])[1]
        host.run("sh", "-c", _PRELUDE + told)
    else:
        assert "Slipway cannot repair" not in run
    eventually(lambda: probe() == healthy, seconds=30)
    stack.slipway("status", "--wait", "--timeout", "2m")


def unlisted_files(host):
    """Slipway's and kubeadm's files on a real host that the inventory lacks."""
    theirs = "/etc/kubernetes /etc/slipway /etc/cni /opt/slipway /opt/cni -path /etc/kubernetes/tmp -prune -o"
    searches = [
        f"find {theirs} ! -type d -print",
        "find /etc /usr/local /usr/libexec ! -type d -path '*slipway*' ! -path '*.wants/*'",
        "find /var/lib/kubelet -maxdepth 1 -type f ! -name '*_state'",
        "find /var/lib/slipway/files -name '*.owned' -printf '%P\\n' | sed 's/^[a-z]*//; s/.owned$//'",
    ]
    users = host.run("sh", "-c", "find /var/lib/slipway/custom/files -type f -printf '/%P\\n' 2>/dev/null || true")
    found = set(host.run("sh", "-c", "; ".join(searches)).split()) - set(users.split())
    return sorted(path for path in found if not inventory.entry_of(path))
