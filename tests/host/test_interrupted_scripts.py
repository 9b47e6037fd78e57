"""What our scripts make of a power cut or a lost connection, in a real bash. The programs they call are fakes."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from slipway.host import files as host_files
from slipway.host import shell
from slipway.host import steps as host_steps
from slipway.settings.cluster import Cluster
from tests.support.bash_host import Host
from tests.support.project import eventually

# For a fake: ends the script that called it, and leaves it no last word.
POWER_CUT = "kill -9 $(<script.pid)"
REWRITTEN = [
    *(f"etc/kubernetes/manifests/{name}.yaml" for name in ("etcd", "kube-apiserver", "kube-scheduler")),
    *(f"etc/kubernetes/{name}" for name in ("pki/apiserver.crt", "pki/apiserver.key", "kubelet.conf")),
    *(f"var/lib/kubelet/{name}" for name in ("config.yaml", "kubeadm-flags.env")),
]


@pytest.fixture
def host(tmp_path):
    made = Host(tmp_path)
    made.program("flock", "echo $PPID >script.pid")
    return made


def test_a_program_restarts_its_unit_for_new_values_and_not_for_new_code(host):
    def restarts(text):
        bundle = host_files.FileSet("node", [host_files.File("/opt/slipway/bin/announce", text)], "unit")
        host.run("files", bundle.values)
        return host.calls("systemctl").count("systemctl restart unit")

    program = shell.compose("announce", {"address": "192.0.2.1"})
    assert restarts(program) == 1
    assert restarts(program.replace("set -euo", "set -ueo")) == 1
    assert "set -ueo" in (host / "opt/slipway/bin/announce").read_text()
    assert restarts(program.replace("192.0.2.1", "192.0.2.2")) == 2


def test_systemd_is_reloaded_once_for_a_unit_that_is_started_and_never_for_an_init_script(host):
    host.program("systemctl", "[[ $1 != is-* ]] && [[ $1 != enable || $SYSTEMCTL_SKIP_SYSV == 1 ]]")
    cluster = Cluster(version="1.34.3")
    host.run("files", host_files.kubelet(cluster, cluster.kubelet).values)
    assert host.calls("systemctl")[-1] == "systemctl enable --no-reload kubelet"
    host.run("files", host_files.renewal(cluster).values)
    assert host.calls("systemctl").count("systemctl daemon-reload") == 1


def test_a_script_that_waited_for_the_lock_does_not_begin_once_its_connection_is_gone(host):
    host.program("flock", "touch waiting; until [[ -e free ]]; do sleep 0.02; done")
    script = shell.compose("write-marker", {"keys": ["phase"], "values": ["joining"]})
    for place in ("/opt/slipway", "/run/slipway", "/var/lib", "/var/log"):
        script = script.replace(place, f"{host.root}{place}")
    with subprocess.Popen(["bash", "-c", script], stderr=subprocess.PIPE) as orphan:
        eventually((host / "waiting").exists, 20, 0.02)
        orphan.stderr.close()
        host.write("free")
    assert orphan.returncode == -signal.SIGPIPE
    assert not (host / "var/lib/slipway/stamp/phase").exists()


def test_a_stamp_reaches_the_disk_after_the_work_and_before_the_answer(host):
    host.run("write-marker", {"keys": ["phase"], "values": ["joined"]})
    work, content, name = host.calls("sync")
    assert work.startswith(f"sync --file-system {host / 'etc'} ")
    assert content.endswith("/stamp/phase.slipway-new")
    assert name.endswith("/stamp/")


def test_a_joining_control_planes_files_reach_the_disk_while_kubeadm_runs(host):
    etcd = host.write("etc/kubernetes/manifests/README").with_name("etcd.yaml")
    host.write("var/lib/kubelet/config.yaml")
    host.program("tar", "cat >/dev/null")
    host.program("ln", "")
    host.program(
        "kubeadm", f"touch {etcd}; for _ in {{1..200}}; do grep -q {etcd} calls && exit; sleep 0.1; done; false"
    )
    host.run("join", {"version": "1.34.3", "config": "", "discovery": "", "authorities": "eA=="})
    assert any(str(etcd) in call for call in host.calls("sync"))
    assert (host / "var/lib/kubelet/config.yaml").stat().st_mode & 0o777 == 0o600


def test_the_run_after_a_power_cut_in_dpkg_mends_it_although_no_package_is_missing(host):
    values = {"family": "debian", "packages": ["bird2"], **host_files.proxy_values(Cluster(version="1.34.3").proxy)}
    values |= host_steps.cni_plugins(Cluster(version="1.34.3"))
    host.program("mkdir", "")
    host.program("containerd", "")
    host.program("apt-get", f"[[ $1 == update ]] || {{ touch packages/bird2 broken; {POWER_CUT}; }}")
    host.program("dpkg", "[[ ! -e broken ]]")
    host.run("packages", values, ok=False)
    host.program("apt-get", "[[ $* != *--fix-broken* ]] || rm broken")
    host.run("packages", values)
    assert not (host / "broken").exists()
    assert host.calls("systemctl") == ["systemctl disable --no-reload --now bird"]
    so_far = host.calls("apt-get")
    host.run("packages", values)
    assert host.calls("apt-get") == so_far


def upgrade(host, damage, ok=True):
    for path in REWRITTEN:
        host.write(path, " image: old\n")
    host.write("var/lib/slipway/stamp/node", "n")
    issue = "echo new | tee run/slipway/pki/apiserver.{crt,key}"
    host.program("kubeadm", f"if [[ $1 == init ]]; then {issue}; else {damage}; fi", "v1.34.3/bin")
    host.program("kubectl", "printf true")
    values = {"version": "1.34.3", "action": "node", "config": "", "certificate_config": "x"}
    return host.run("upgrade", {**values, "api_folder": "/etc/kubernetes/slipway", "api_files": []}, ok=ok)


def start_kubelet(host):
    """The files that are not as they were before."""
    for unit in (host / "etc/systemd/system/kubelet.service.d").glob("*undo.conf"):
        command = unit.read_text().partition("ExecStartPre=-")[2].split()
        subprocess.run(command, check=True, env={"PATH": f"{host / 'opt/slipway/bin'}:/usr/bin:/bin"})
    return [path for path in REWRITTEN if not (host / path).exists() or (host / path).read_text() != " image: old\n"]


@pytest.mark.parametrize(
    ("damage", "stays"),
    [
        ("rm etc/kubernetes/manifests/*", []),
        (f"truncate --size 0 {' '.join(REWRITTEN)}", []),
        (f"echo ' image: new' | tee {' '.join(REWRITTEN)}", ["etc/kubernetes/manifests/etcd.yaml"]),
    ],
    ids=["missing", "empty", "replaced"],
)
def test_the_boot_after_a_power_cut_in_an_upgrade_puts_the_files_back(host, damage, stays):
    upgrade(host, f"{damage}; {POWER_CUT}", ok=False)
    assert start_kubelet(host) != stays, "a mere restart of the kubelet must not undo anything"
    host.write("var/lib/slipway/undo/boot", "an earlier boot")
    assert start_kubelet(host) == stays
    assert not [*(host / "etc/systemd").rglob("*.conf"), *(host / "var/lib/slipway").glob("undo")]


@pytest.mark.parametrize(
    ("script", "kubeconfig"), [("upgrade", "admin.conf"), ("upgrade", "kubelet.conf"), ("upload-config", "admin.conf")]
)
def test_kubeadm_is_not_run_until_the_endpoint_is_back(host, script, kubeconfig):
    host.write(f"etc/kubernetes/{kubeconfig}", "clusters:\n- cluster:\n    server: https://192.0.2.1:6443\n")
    host.program("curl", "(($(grep -c ^curl calls) > 2)) && touch answered")
    for folder in ("bin", "v1.34.3/bin"):
        host.program("kubeadm", "[[ -e answered ]]", folder)
    values = {"version": "1.34.3", "action": "node", "config": "", "certificate_config": "", "kube_proxy": "leave"}
    host.run(script, values)
    assert [call.split()[-1] for call in host.calls("curl")] == ["https://192.0.2.1:6443/livez"] * 3


@pytest.mark.parametrize(
    ("check", "failures", "tries"),
    [("CreateJob", 2, 3), ("ControlPlaneNodesReady", 1, 2), ("CreateJob", 9, 5), ("CoreDNSUnsupportedPlugins", 9, 1)],
)
def test_kubeadms_checks_of_health_get_time_to_pass_and_must_pass(host, check, failures, tries):
    host.program("sleep", "")
    complaint = f"[ERROR {check}]: not yet"
    kubeadm = f"(($(grep -c '^kubeadm upgrade' calls) > {failures})) || {{ echo '{complaint}' >&2; false; }}"
    said = upgrade(host, kubeadm, ok=tries > failures)
    assert len(host.calls("kubeadm upgrade")) == tries
    assert (complaint in said) == (tries <= failures)


def test_an_upgrade_that_ended_is_not_undone(host):
    upgrade(host, "true")
    assert not [*(host / "etc/systemd").rglob("*.conf"), *(host / "var/lib/slipway").glob("undo")]


@pytest.mark.parametrize("removals", range(1, 5))
def test_a_host_is_given_up_wholly_whichever_removal_a_power_cut_stops(host, removals):
    for key in ("claim", "cluster", "node"):
        host.write(f"var/lib/slipway/stamp/{key}", "ours")
    host.write("var/lib/slipway/snapshots/one")
    # It removes the claim first, where it is to remove that at all. The fakes in /opt/slipway stay.
    remove = f"""
        [[ $2 != */opt/slipway ]] || exit 0
        (($(grep -c '^rm .*/var/lib/slipway' calls) == {removals})) || exec /bin/rm "$@"
        find "${{@:2}}" -name claim -delete
        {POWER_CUT}
    """
    host.program("rm", remove)
    host.run("release", {"claim": "ours"}, ok=removals > 3)
    host.program("rm", '[[ $2 == */opt/slipway ]] || exec /bin/rm "$@"')
    host.run("release", {"claim": "ours"})
    assert not (host / "var/lib/slipway/stamp").exists()


def test_a_drain_waits_for_one_of_the_same_node_that_still_runs(host):
    (host / "opt/slipway/bin/flock").unlink()
    host.write("etc/kubernetes/manifests/kube-apiserver.yaml")
    host.program("kubectl", "mkdir draining && sleep 0.5 && rmdir draining")
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: host.run("kubectl", {"arguments": ["drain", "n"], "input": ""}), range(2)))
    assert len(host.calls("kubectl")) == 2


def test_a_pull_drops_abandoned_downloads_and_keeps_one_that_is_being_written(host):
    store = host / "my store"
    host.program("ctr", f"[[ $1 != plugins ]] || printf 'Exports:\\n      root      %s  \\n' '{store}'")
    abandoned, written = (host.write(f"my store/ingest/{name}/data", "x") for name in ("abandoned", "written"))
    no_proxy = dict.fromkeys(["proxy_http", "proxy_https", "proxy_bypass"], "")
    with written.open("a"):
        host.run("images", {"images": ["pause"], "etcd_image": "", "patience": 15} | no_proxy)
    assert not abandoned.parent.exists()
    assert written.read_text() == "x"


@pytest.mark.parametrize(("phase", "starts"), [("joined", True), ("leaving", False)])
def test_the_virtual_address_is_offered_again_only_if_the_script_that_still_ran_has_left_a_member(host, phase, starts):
    for path in ("run/slipway/lock", "var/lib/slipway/units/keepalived", "var/lib/slipway/stamp/phase"):
        host.write(path, "joining\n" if starts else "joined\n")
    host.program("flock", f"echo {phase} >var/lib/slipway/stamp/phase")
    host.run("await-scripts", {})
    assert host.calls("systemctl") == ["systemctl start keepalived"] * starts
