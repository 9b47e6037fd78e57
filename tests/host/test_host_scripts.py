"""The scripts of host settings and patching in a real bash."""

import base64
import os
import re

import pytest

from slipway.contract.kubeadm import UserHostSettings
from slipway.host import files as host_files
from slipway.host import steps as host_steps
from slipway.host import user_data
from slipway.host.files import containerd as containerd_files
from slipway.settings.cluster import Cluster
from slipway.settings.pools import Pool
from tests.support.bash_host import Host

CLUSTER = Cluster(version="1.34.3")
PROXY = host_files.proxy_values(CLUSTER.proxy)
ME = f"{os.getuid()}:{os.getgid()}"


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def files(entries, **options):
    entries = {path: {"owner": ME, **entry} for path, entry in entries.items()}
    return host_steps.files(UserHostSettings.model_validate({"files": entries}), **options)


def test_files_are_written_watched_and_taken_back(host):
    host.write("etc/motd", "theirs").chmod(0o640)
    text = "it's $(touch hacked) `x` {{ y }}\n\n"
    wanted = {"/etc/motd": {"content": text}, "/etc/a b/*": {"content": "", "mode": "0600"}}
    host.run(*files(wanted))
    assert ((host / "etc/motd").read_text(), (host / "etc/a b/*").stat().st_mode & 0o777) == (text, 0o600)
    assert host.check() == []

    host.write("etc/motd", "edited")
    (host / "etc/a b/*").unlink()
    assert host.check() == ["/etc/a b/* is missing", "/etc/motd was edited"]
    host.run(*files(wanted))
    assert host.check() == []

    host.run(*files({}))
    assert ((host / "etc/motd").read_text(), (host / "etc/motd").stat().st_mode & 0o777) == ("theirs", 0o640)
    assert not list((host / "etc/a b").iterdir())


def test_what_cannot_be_written_safely_is_refused_and_left(host):
    (host / "etc/link").symlink_to("elsewhere")
    assert "/etc/link is a symbolic link to elsewhere" in host.run(*files({"/etc/link": {"content": ""}}), ok=False)
    (host / "etc/folder").mkdir()
    assert "is not a file" in host.run(*files({"/etc/folder": {"content": ""}}), ok=False)
    stranger = {"/etc/x": {"content": "", "owner": "no-such-user"}}
    host.run(*files(stranger, early=True))
    assert "cannot belong to no-such-user" in host.run(*files(stranger), ok=False)
    assert sorted(path.name for path in (host / "etc").iterdir()) == ["folder", "link"]


def test_only_packages_that_slipway_brought_and_nothing_needs_are_removed(host):
    def install(*names):
        return host.run(*host_steps.packages(UserHostSettings(packages=list(names)), CLUSTER, "debian", ["age"]))

    host.write("packages/theirs")
    install("theirs", "ours", "needed", "age")
    (host / "packages/theirs").rename(host / "theirs")
    host.program("rpm", "exit 1")
    assert host.check() == ["the package theirs is missing"]
    (host / "theirs").rename(host / "packages/theirs")
    assert install().startswith("the package needed stays")
    assert sorted(path.name for path in (host / "packages").iterdir()) == ["age", "needed", "theirs"]


def test_sysctls_and_modules_are_set_watched_and_undone(host):
    def apply(ok=True, **own):
        return host.run(*host_steps.kernel(UserHostSettings(**own)), ok=ok)

    host.write("sysctl/vm.swappiness", "60\n")
    (host / "sys/module/theirs").mkdir()
    for value in ("1", "2"):
        apply(sysctls={"vm.swappiness": value}, kernel_modules=["rbd", "theirs"])
    assert (host / "etc/sysctl.d/zzz-slipway-custom.conf").read_text().endswith("\nvm.swappiness = 2\n")
    assert (host / "etc/modules-load.d/slipway-custom.conf").read_text().endswith("\nrbd\ntheirs\n")
    assert host.check() == []
    host.write("sysctl/vm.swappiness", "3\n")
    assert host.check() == ["vm.swappiness was changed"]

    apply()
    assert (host / "sysctl/vm.swappiness").read_text() == "60\n"
    assert [path.name for path in (host / "sys/module").iterdir()] == ["theirs"]
    assert not list((host / "etc").rglob("*.conf"))
    assert "no sysctl vm.none" in apply(ok=False, sysctls={"vm.none": "1"})
    assert "cannot load the module none" in apply(ok=False, kernel_modules=["none"])


def test_a_script_stops_at_its_first_failure_and_says_its_last_words(host):
    def hook(text, **options):
        return host_steps.hook(CLUSTER, "preJoinScript", text, node="n", role="worker", **options)[0]

    text = "\ufeffecho $SLIPWAY_NODE is a $SLIPWAY_ROLE\r\nfalse\r\necho never"
    assert "error: preJoinScript ended with status 1: n is a worker\n" in host.run(*hook(text), ok=False)
    host.run(*hook(text, must=False))
    host.run(*hook("#!/bin/sh\nfalse\necho own interpreter"))
    assert "own interpreter" in (host / "var/log/slipway.log").read_text()
    assert not list((host / "var/lib/slipway").iterdir())


def test_containerd_is_taken_at_exactly_its_version_and_held_only_once_it_is_installed(host):
    def pin(version, action, ok=True):
        settings = Cluster(version="1.34.3", containerd={"version": version})
        return host.run(*host_steps.containerd(settings, "debian", action), ok=ok)

    offers = ["containerd.io | 1.7.27-1", "containerd | 1.7.24~ds1-6", "containerd.io | 1:1.7.2-1"]
    host.program("apt-cache", "\n".join(f"echo ' {offer} | http://mirror Packages'" for offer in offers))
    host.program("containerd", "echo containerd v$(cat version)")
    host.program("apt-get", "[[ $* != *install\\ * || $* == *download-only* ]] || echo 1.7.2 >version")
    host.write("version", "1.7.24")
    assert "no containerd 1.7.3, only: 1.7.27-1 1.7.24~ds1-6 1:1.7.2-1" in pin("1.7.3", "fetch", ok=False)
    held = host / "etc/apt/preferences.d/slipway-containerd"
    pin("1.7.2", "fetch")
    assert host.calls("apt-get")[-1].endswith("--download-only containerd.io=1:1.7.2-1")
    assert not held.exists()
    pin("1.7.2", "install")
    assert host.calls("systemctl")[-1] == "systemctl restart containerd"
    assert r"1\.7\.2([^0-9]|$)/" in held.read_text()
    pin(None, "release")
    assert not held.exists()


def test_dnf_leaves_a_pinned_containerd_out_of_its_updates(host):
    host.program("mkdir", "")
    plugins = host_steps.cni_plugins(Cluster(version="1.34.3"))
    host.run("update-packages", {"family": "rhel", "action": "install", "pinned": True, **plugins, **PROXY})
    assert host.calls("dnf") == ["dnf upgrade --assumeyes --exclude containerd.io --setopt exit_on_lock=True"]


@pytest.mark.parametrize("crashes", [False, True])
def test_a_component_that_crashes_is_rolled_back_although_kubeadm_succeeds(host, crashes):
    for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        host.write(f"etc/kubernetes/manifests/{name}.yaml", " image: old\n")
    for path in ("etc/kubernetes/pki/apiserver.crt", "etc/kubernetes/pki/apiserver.key", "var/lib/slipway/stamp/node"):
        host.write(path, "old")
    unused = host.write("etc/kubernetes/slipway/earlier-policy")
    host.write(f"var/lib/slipway/files/node{unused}.owned")
    issue, upgrade = (
        "touch run/slipway/pki/apiserver.{crt,key}",
        "echo new >etc/kubernetes/manifests/kube-scheduler.yaml",
    )
    host.program("kubeadm", f"if [[ $1 == init ]]; then {issue}; else {upgrade}; echo check failed; fi", "v1.34.3/bin")
    logs = host / "var/log/pods/kube-system_kube-scheduler-n_1"
    logs.mkdir()
    crash = f"echo 'now stderr F Error: unknown flag' >{logs}/$RANDOM$RANDOM.log"
    host.program("kubectl", crash if crashes else "printf true")
    host.program("sleep", "/bin/sleep 0.01")
    values = {"version": "1.34.3", "action": "node", "config": "", "certificate_config": "x"}
    said = host.run("upgrade", {**values, "api_folder": "/etc/kubernetes/slipway", "api_files": []}, ok=not crashes)
    assert ("error: kube-scheduler: Error: unknown flag\nerror: its control plane did not come up" in said) == crashes
    assert "check failed" not in said
    assert "check failed" in (host / "var/log/slipway.log").read_text()
    assert ("old" in (host / "etc/kubernetes/manifests/kube-scheduler.yaml").read_text()) == crashes
    assert ((host / "etc/kubernetes/pki/apiserver.crt").read_text() == "old") == unused.exists() == crashes


def test_the_old_key_stays_while_etcd_has_a_secret_that_needs_it(host):
    host.write("etc/kubernetes/manifests/kube-apiserver.yaml")
    values = {"a/new": "k8s:enc:secretbox:v1:key-2:\0\n", "a/old": "k8s:enc:secretbox:v1:key-20:", "b/plain": "k8s\0"}
    host.write("etcd", "".join(f"/registry/secrets/{name}\n{value}\n" for name, value in values.items()))
    host.program("etcdctl", "cat etcd")
    host.program("kubectl", "cat >patched")
    said = host.run("rewrite-secrets", {"key": "key-2"}, ok=False)
    assert "2 Secrets cannot be stored again, such as a/old" in said
    assert re.findall(r'"name": "(\w+)"', (host / "patched").read_text()) == ["old", "plain"]


def test_an_autoscaled_machine_gets_its_pools_settings_in_the_order_of_a_fixed_one():
    wide = {"files": {"/a": {"content": "{{ a }}", "owner": "ops"}}, "packages": ["lvm2"], "preJoinScript": "one"}
    settings = Cluster.model_validate({"version": "1.34.3", "containerd": {"version": "1.7.24"}, **wide})
    pool = Pool.model_validate({"sysctls": {"vm.a": 1}, "postJoinScript": "two", "kubelet": {"config": {"maxPods": 9}}})
    recruit = user_data.NodeBootstrapConfig(
        settings=settings, pool=pool, authority_hash="h", labels={}, taints=[], private_network="10.0.0.0/8"
    )
    script = user_data.script(recruit, token="t", endpoint="e")
    stages, steps = (
        re.search(rf"^{name}=\( (.*) \)$", script, re.MULTILINE)[1].split() for name in ("step_names", "steps")
    )
    texts = [base64.b64decode(step).decode() for step in steps]
    run = re.findall(r'(?:^|\()step "?([\w$-]+)', script.replace("$family", "debian"), re.MULTILINE)
    pairs = list(zip(stages, texts, strict=True))
    assert [re.search(r"script=(\S+)", text)[1] for stage in run for name, text in pairs if name == stage] == [
        *("files", "host-files", "packages", "containerd", "host-packages", "kernel", "host-files", "host-kernel"),
        *("binaries", "image-names", "containerd-unconfigured", "files", "files", "hook", "join", "hook"),
    ]
    assert any('"maxPods": 9' in text for text in texts)
    assert "{{" not in script


def test_a_cluster_without_mirrors_gets_no_registry_file(host):
    host.run("files", containerd_files.registries(Cluster(version="1.34.3")).values)
    assert not (host / "etc/containerd").exists()
