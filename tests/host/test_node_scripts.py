"""Swap, etcd's disk and IPVS, in a real bash. The programs that would change the kernel are fakes."""

import subprocess

import pytest

from slipway.host import files as host_files
from slipway.host.files import kubeadm_config
from slipway.settings.cluster import Cluster
from slipway.settings.hosts import Kubelet
from tests.support.bash_host import Host

FSTAB = "UUID=1 / ext4 defaults 0 1\n/swap.img\tnone\tswap\tsw\t0\t0\n  /dev/sdb none swap\n# /old none swap sw 0 0\n"
GUARD = "etc/systemd/system/slipway-swap-off.service"
WAIVER = "--ignore-preflight-errors DirAvailable--var-lib-etcd"


@pytest.fixture
def host(tmp_path):
    made = Host(tmp_path)
    for name in ("kubeadm", "ln", "sysctl", "xargs", "etcdutl"):
        made.program(name, "")
    made.program("tar", "cat >/dev/null")
    made.program("sleep", "")
    made.program("swapoff", "sed -i 1q proc/swaps")
    made.program("mountpoint", "[[ -e mounted ]]")
    made.program("findmnt", "grep -qs /var/lib/etcd etc/fstab")
    made.write("etc/modules-load.d/slipway.conf")
    made.write("var/lib/kubelet/config.yaml")
    made.write("var/lib/slipway/stamp/cluster", "c\n")
    made.write("var/lib/slipway/stamp/node", "n\n")
    return made


def configuration(version="1.35.0", own=None, **settings):
    cluster = Cluster.model_validate({"version": version, **settings})
    return kubeadm_config.Configuration(cluster, "192.0.2.5:6443", None, "n", "192.0.2.1", kubelet=Kubelet(**own or {}))


def restart_kubelet(host, cluster=None, own=None):
    config = configuration(own=own, kubelet=cluster or {})
    host.run("files", host_files.kubelet(config.settings, config.kubelet).values)
    host.run("kubelet", {"version": "1"})


def with_swap(host):
    host.write("etc/fstab", FSTAB)
    host.write("proc/swaps", "Filename\n/swap.img file\n/dev/zram0 partition\n")
    return host


def reset(host, ok=True):
    return host.run("reset", {"cluster_id": "c", "name": "n", "keep_data": False}, ok=ok)


@pytest.mark.parametrize(("is_node", "has_swap", "reloads"), [(False, False, 0), (False, True, 1), (True, False, 1)])
def test_systemd_reads_the_guard_against_swap_at_once_unless_kubeadm_will_have_it_do_so(
    host, is_node, has_swap, reloads
):
    if not is_node:
        (host / "var/lib/kubelet/config.yaml").unlink()
    (with_swap(host) if has_swap else host).run("kernel", {"keep_swap": False})
    assert host.calls("systemctl").count("systemctl daemon-reload") == reloads


def test_swap_is_turned_off_and_its_units_and_services_are_kept_from_starting(host):
    for _ in range(2):
        with_swap(host).run("kernel", {"keep_swap": False})
    assert (host / "proc/swaps").read_text() == "Filename\n"
    assert (host / "etc/fstab").read_text().count("# slipway: ") == 2
    for unit in ("swap", "zramswap.service", "zram-config.service", "dphys-swapfile.service"):
        assert (
            f"ConditionPathExists=!{host / GUARD}"
            in (host / f"etc/systemd/system/{unit}.d/slipway-swap-off.conf").read_text()
        )
    assert (host / GUARD).exists()
    assert "systemctl stop zramswap.service" in host.calls("systemctl")


@pytest.mark.parametrize(
    ("cluster", "own", "kept"),
    [
        ({}, {}, False),
        ({"config": {"failSwapOn": False}}, {}, True),
        ({}, {"config": {"failSwapOn": False}}, True),
        ({"config": {"failSwapOn": False}}, {"config": {"failSwapOn": True}}, False),
        ({"extraArgs": {"fail-swap-on": "false"}}, {}, True),
    ],
)
@pytest.mark.parametrize("was_kept", [True, False])
def test_swap_follows_the_nodes_setting_when_its_kubelet_restarts(host, cluster, own, kept, was_kept):
    with_swap(host).run("kernel", {"keep_swap": was_kept})
    restart_kubelet(host, cluster, own)
    assert ((host / "etc/fstab").read_text() == FSTAB) == kept
    assert bool([*(host / "etc").rglob("slipway-swap-off.*")]) != kept
    assert ("systemctl start --no-block swap.target" in host.calls("systemctl")) == (kept and not was_kept)


def test_a_kubelet_whose_unit_is_of_an_earlier_release_keeps_its_swap(host):
    with_swap(host).write("etc/systemd/system/kubelet.service", "[Unit]\n")
    host.run("kubelet", {"version": "1"})
    assert ((host / "etc/fstab").read_text(), host.calls("swapoff")) == (FSTAB, [])


def test_a_host_that_is_given_up_gets_its_swap_back(host):
    with_swap(host).run("kernel", {"keep_swap": False})
    host.write("var/lib/slipway/stamp/claim", "ours")
    host.program("rm", '[[ $2 == */opt/slipway ]] || exec /bin/rm "$@"')
    host.run("release", {"claim": "ours"})
    assert (host / "etc/fstab").read_text() == FSTAB
    assert not [path for path in (host / "etc/systemd").rglob("*") if path.is_file()]
    assert "systemctl restart --no-block zramswap.service" in host.calls("systemctl")


def start(host, script, ok=True, **settings):
    config = configuration(**settings)
    document = config.init()[0] if script == "init" else config.join("t", control_plane=True)
    values = dict.fromkeys(
        ["version", "encryption", "archive", "name", "address", "restored", "endpoint", "discovery"], ""
    )
    return host.run(script, values | {"config": kubeadm_config.as_file(document), "authorities": "eA=="}, ok=ok)


@pytest.mark.parametrize("script", ["init", "join"])
@pytest.mark.parametrize(
    ("entries", "ignored", "waived"),
    [
        ([], [], False),
        (["lost+found"], ["Mem"], True),
        (["lost+found"], ["All"], False),
        (["lost+found", "member"], [], False),
        (["lost+found", ".hidden"], [], False),
    ],
)
def test_kubeadm_is_told_to_accept_only_a_fresh_disk(host, script, entries, ignored, waived):
    for entry in entries:
        (host / "var/lib/etcd" / entry).mkdir(parents=True)
    start(host, script, ignorePreflightErrors=ignored)
    assert host.calls("kubeadm")[0].endswith(WAIVER) == waived


def test_a_hardened_etcd_folder_is_watched_until_a_reset_gives_it_back_to_root(host):
    for folder in ("var/lib/etcd", f"var/lib/slipway/inventory/copies{host.root}/var/lib/etcd"):
        (host / folder).mkdir(0o700, parents=True)
    assert host.inventory().files == {}
    (host / "var/lib/etcd").chmod(0o755)
    assert host.inventory().files == {"/var/lib/etcd": "mode"}
    host.program("chown", "")
    reset(host)
    assert host.calls("chown") == [f"chown root:root {host.root}/var/lib/etcd/"]
    assert host.inventory().files == {}


@pytest.mark.parametrize("script", ["init", "join", "reset"])
def test_a_disk_in_fstab_is_mounted_first_or_nothing_is_done(host, script):
    def act(ok):
        return reset(host, ok) if script == "reset" else start(host, script, ok)

    host.write("etc/kubernetes/manifests/etcd.yaml")
    host.write("etc/fstab", "/dev/sdb /var/lib/etcd ext4 nofail 0 2\n")
    assert "the disk of /var/lib/etcd is not mounted" in act(ok=False)
    assert not host.calls("kubeadm")
    host.program("mount", "touch mounted; mkdir -p var/lib/etcd/{lost+found,member}")
    act(ok=True)
    assert (host / "var/lib/etcd/lost+found").exists()
    assert (host / "var/lib/etcd/member").exists() == (script != "reset")


@pytest.mark.parametrize("script", ["init", "join"])
@pytest.mark.parametrize("refused", [True, False])
def test_a_reset_spares_what_was_in_etcds_folder_before_kubeadm(host, script, refused):
    for entry in ("member/db", "notes", ".hidden"):
        host.write(f"var/lib/etcd/{entry}")
    host.program("kubeadm", f"[[ $1 == reset ]] || {'false' if refused else 'mkdir var/lib/etcd/wal'}")
    start(host, script, ok=not refused)
    for _ in range(2):
        reset(host)
    assert {path.name for path in (host / "var/lib/etcd").iterdir()} == {"notes", ".hidden", *["member"] * refused}


def test_a_reset_does_not_mount_a_disk_that_the_node_never_used(host):
    host.write("etc/fstab", "/dev/sdb /var/lib/etcd ext4 noauto 0 2\n")
    reset(host)
    assert not host.calls("mount")


@pytest.mark.parametrize("in_fstab", [True, False])
def test_the_kubelet_does_not_start_before_the_disk_is_back(host, in_fstab):
    def may_start():
        drop_in = (host / "etc/systemd/system/kubelet.service.d/slipway-etcd-disk.conf").read_text()
        command = drop_in.partition("ExecStartPre=")[2].split()
        return not subprocess.run(command, env={"PATH": f"{host / 'opt/slipway/bin'}:/usr/bin:/bin"}).returncode

    host.write("etc/fstab", "/dev/sdb /var/lib/etcd ext4 nofail 0 2\n" * in_fstab)
    host.write("var/lib/etcd/lost+found/file")
    mounted = host.write("mounted")
    start(host, "init")
    assert may_start()
    mounted.unlink()
    assert not may_start()
    # Data on the root disk is either an old copy, or was moved there on purpose.
    host.write("var/lib/etcd/member/file")
    assert may_start() != in_fstab


IPVS = """IP Virtual Server version 1.2.1 (size=4096)
Prot LocalAddress:Port Scheduler Flags
  -> RemoteAddress:Port Forward Weight ActiveConn InActConn
TCP  0A600001:01BB rr
  -> C0000201:192B      Masq    1      0          0
UDP  C0000201:7530 rr
TCP  [fd00:0096:0000:0000:0000:0000:0000:000a]:0035 rr
"""
OWN_IPVS = "TCP  C0000201:0050 wlc\nTCP  C0000201:7530 rr\nFWM  00000007 rr\n"


def with_ipvs(host, services):
    host.write("proc/net/ip_vs", services)
    host.write("proc/net/if_inet6", "fd00009600000000000000000000000a 05 80 00 80 kube-ipvs0\n")
    host.program("ip", '[[ $* != *"show dev kube-ipvs0" ]] || echo "5: kube-ipvs0 inet 10.96.0.1/32 scope global"')
    host.program("ipset", "[[ $1 != save ]] || echo add KUBE-NODE-PORT-UDP 30000 comment '\"default/dns:53\"'")
    host.program("ctr", "[[ $3 != images ]] || echo registry.k8s.io/kube-proxy:v1.34.3")


def test_a_reset_deletes_kube_proxys_ipvs_services_and_not_the_hosts_own(host):
    with_ipvs(host, IPVS + OWN_IPVS)
    host.program("ipvsadm", "cat >deleted")
    reset(host)
    assert (host / "deleted").read_text().splitlines() == [
        "--delete-service --tcp-service 10.96.0.1:443",
        "--delete-service --udp-service 192.0.2.1:30000",
        "--delete-service --tcp-service [fd00:0096:0000:0000:0000:0000:0000:000a]:53",
    ]


@pytest.mark.parametrize("own", ["", OWN_IPVS])
def test_without_ipvsadm_kube_proxy_clears_ipvs_unless_the_host_has_services_of_its_own(host, own):
    with_ipvs(host, IPVS + own)
    (host / "opt/slipway/bin/ipvsadm").unlink()
    reset(host)
    assert any(call.endswith(" kube-proxy --cleanup") for call in host.calls("ctr")) != bool(own)


def test_a_reset_detaches_ciliums_programs_and_no_others(host):
    host.write("etc/cni/net.d/05-cilium.conflist")
    pins = [
        host.write(f"sys/fs/bpf/{path}") for path in ("cilium/devices/eth0", "tc/globals/cilium_lxc", "tc/globals/own")
    ]
    host.program("ip", '[[ $* != "-o link show" ]] || echo "2: eth0@if7: <UP> mtu 1500"')
    line = "filter protocol all pref {} bpf chain 0 handle 0x1 {} direct-action"
    filters = f"echo {line.format(1, 'cil_from_netdev-eth0')}; echo {line.format(2, 'own.o')}"
    host.program("tc", f'[[ $* != "filter show dev eth0 ingress" ]] || {{ {filters}; }}')
    reset(host)
    assert host.calls("tc filter delete") == ["tc filter delete dev eth0 ingress pref 1"]
    assert [pin.name for pin in pins if pin.exists()] == ["own"]


def test_the_kubelet_is_always_told_its_nodes_name():
    config = configuration()
    for document in (config.init()[0], config.join("t", control_plane=False), config.unattended_join("t", "h")):
        assert {"name": "hostname-override", "value": "n"} in document["nodeRegistration"]["kubeletExtraArgs"]


V1 = {"config": {"failCgroupV1": False}}


@pytest.mark.parametrize(
    ("settings", "waived"),
    [
        ({}, []),
        ({"kubelet": V1, "ignorePreflightErrors": ["Mem"]}, ["Mem", "SystemVerification"]),
        ({"own": V1}, ["SystemVerification"]),
        ({"kubelet": V1, "version": "1.34.3"}, []),
        ({"kubelet": V1, "ignorePreflightErrors": ["all"]}, ["all"]),
    ],
)
def test_allowing_cgroup_v1_also_waives_kubeadms_check(settings, waived):
    config = configuration(**settings)
    parts = [config.init()[0]["nodeRegistration"], config.join("t", control_plane=False)["nodeRegistration"]]
    parts += [config.upgrade()[action] for action in ("apply", "node")]
    assert [part["ignorePreflightErrors"] for part in parts] == [waived] * 4
