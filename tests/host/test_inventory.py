"""The inventory lists all that is written, and a host keeps, compares and restores it in a real bash."""

import re
from datetime import timedelta

import pytest

from slipway.host import files as host_files
from slipway.host import inventory, shell
from slipway.host.facts import HostFacts, Interface
from slipway.host.files import File, FileSet, ipv6
from slipway.host.files import containerd as containerd_files
from slipway.settings.cluster import Cluster
from tests.provider.cases import node_spec
from tests.support.bash_host import Host
from tests.support.simulated_host import certificate

CLUSTER = Cluster(version="1.34.3")
MANIFEST, BIRD = "/etc/kubernetes/manifests/kube-scheduler.yaml", "/etc/bird/bird.conf"
CONFLIST, KEYS = "/etc/cni/net.d/10-slipway.conflist", "/etc/kubernetes/encryption/config.json"
_WORD = r"""(?:"[^"\n]*"|[^\s"';|&)<>])+"""
_WRITES = [
    rf"(?:\b(?:put|replace|own_text|at_boot|touch|tee|own (?:host|node))\s+|(?<![<>&=-])>>?\s*|--output )({_WORD})",
    rf"\b(?:cp|mv|ln|install -D|sed -i)(?: +(?:'[^']*'|{_WORD}))* ({_WORD})",
]


def written_by(code):
    """The paths that shell code writes, as far as its text tells. `x` stands for what only the host knows."""
    for write in (each for pattern in _WRITES for each in re.finditer(pattern, code)):
        word, variables = write[1], dict(re.findall(r"""\b(\w+)="?([/$][^\s"';]*)""", code[: write.start()]))
        for _ in range(3):
            word = re.sub(
                r"\$\{?(\w+)(?::\?)?\}?(?![#%\[])", lambda name, known=variables: known.get(name[1], name[0]), word
            )
        path = re.sub(r"\$\{[^}]*\}|\$\w+", "x", word.replace('"', "")).removesuffix(".part")
        if re.fullmatch(r"/(?!dev/|proc/|sys/|run/|var/lib/slipway|var/log/|var/backups/)\w.*[^/]", path):
            yield path


# These are gone again when their script ends.
_TRANSIENT = re.compile(
    r".*(slipway-undo\.conf|rollback\.yaml|bootstrap-kubelet\.conf|\.next)|/opt/slipway/containerd-.*"
)
# The name comes from a loop over files that the inventory has one by one.
_ONE_OF = {
    "/usr/local/bin/x": "/usr/local/bin/kubelet",
    "/opt/slipway/vx/bin/x": "/opt/slipway/v1/bin/kubelet",
    "/opt/slipway/bin/x": "/opt/slipway/bin/etcdctl",
    "/etc/kubernetes/manifests/x.yaml": MANIFEST,
}


def test_no_script_writes_a_file_that_the_inventory_lacks():
    scripts = [each for each in shell.SCRIPTS.glob("*/*.sh") if each.parent.name not in ("icp", "lib")]
    written = {
        (_ONE_OF.get(path, path), script.name)
        for script in scripts
        for path in written_by(shell.compose(script.stem, {}))
        if not _TRANSIENT.fullmatch(path)
    }
    assert {"/etc/fstab", KEYS, "/etc/systemd/system/slipway-swap-off.service"} <= {path for path, _ in written}
    assert sorted((path, script) for path, script in written if not inventory.entry_of(path)) == []


@pytest.mark.parametrize(
    "code",
    ["echo a | put /etc/new 644", "f=/etc/new\necho a >>$f", 'cp -a "$x" /etc/new', 'd=/etc\nln -sfn a "$d/new"'],
)
def test_the_ways_to_write_a_file_are_recognised(code):
    assert list(written_by(code)) == ["/etc/new"]


def test_a_file_set_takes_only_files_of_the_inventory_and_of_its_scope():
    interface = Interface("eth0", 1500)
    settings = Cluster.model_validate(
        {"version": "1.34.3", "virtualIp": "192.0.2.5", "mirrors": {"registries": {"docker.io": "https://m.test"}}}
    )
    sets = [
        *(host_files.host(settings), host_files.virtual_ip(settings, "192.0.2.1", interface), ipv6.forwarding([])),
        *(containerd_files.registries(settings), containerd_files.daemon(settings, "pause"), ipv6.routes("a", "b")),
        *host_files.routed_network(node_spec(), "10.244.0.0/24", interface, "/etc/bird.conf"),
    ]
    assert all(each.values["paths"] for each in sets)
    for scope, path in (("host", "/etc/new"), ("host", CONFLIST)):
        with pytest.raises(LookupError, match="inventory"):
            FileSet(scope, [File(path, "")])


@pytest.fixture
def host(tmp_path):
    made = Host(tmp_path)
    (made / "opt/slipway/bin/etcdctl").unlink()
    made.write(MANIFEST[1:], "  image: scheduler:v1\n")
    made.write(KEYS[1:], "key-1").chmod(0o600)
    return made


def take(host, *packages):
    host.run("take-inventory", inventory.values(packages))


def install(host, path, text):
    host.run("files", FileSet("node", [File(path, text)]).values)


def repair(host, **values):
    host.program(
        "ctr", "if [[ $* == *tasks* ]]; then echo new 1 RUNNING; else [[ -e once ]] && echo new; touch once; fi"
    )
    nothing = dict.fromkeys(("files", "modes", "programs", "readers", "units", "held"), ())
    return host.run("repair", nothing | {"kernel": False, "prepares": False} | values)


def test_a_host_without_an_inventory_shows_no_drift_and_then_gets_one_as_it_is(host):
    install(host, CONFLIST, "ours")
    host.write(CONFLIST[1:], "as an earlier release wrote it")
    assert not host.inventory().files
    take(host)
    assert (host.inventory().files, host.inventory().copied) == ({}, {CONFLIST, KEYS, MANIFEST})


def test_edits_are_found_and_restored_and_what_was_there_is_kept(host):
    take(host)
    install(host, CONFLIST, "ours")
    host.write(MANIFEST[1:], "  image: scheduler:v1\n  flag\n")
    (host / CONFLIST[1:]).unlink()
    (host / KEYS[1:]).chmod(0o644)
    take(host)  # no other script takes an edit for Slipway's own
    assert host.inventory().files == {MANIFEST: "edited", CONFLIST: "missing", KEYS: "mode"}
    assert repair(host, files=[MANIFEST, CONFLIST], modes=[KEYS], readers=["bird"]) == ""
    assert not host.inventory().files
    assert (host / CONFLIST[1:]).read_text() == "ours"
    assert "systemctl reload-or-restart bird" in host.calls("systemctl")
    (kept,) = (host / inventory.REPLACED[1:]).rglob("*.yaml")
    assert "flag" in kept.read_text()


def test_what_a_script_or_a_hook_writes_is_no_drift(host):
    take(host)
    install(host, CONFLIST, "first")
    install(host, CONFLIST, "second")
    script = "\n".join([shell._source("lib/base.sh"), "exclusive"])
    host.bash(f"{script}\necho more >>{MANIFEST}; rm {KEYS}")
    assert (host.inventory().files, host.inventory().copied) == ({}, {CONFLIST, MANIFEST})

    # A power cut, after which nothing records.
    host.bash(f"{script}\necho cut >>{MANIFEST}; trap - EXIT")
    assert not host.inventory().files
    install(host, CONFLIST, "second")
    assert not host.inventory().files
    host.write(MANIFEST[1:], "  image: other\n")
    assert host.inventory().files == {MANIFEST: "image"}


def test_an_edit_that_the_stack_file_then_repeats_is_never_taken_back(host):
    take(host)
    install(host, CONFLIST, "old")
    host.write(CONFLIST[1:], "new")
    install(host, CONFLIST, "new")
    assert not host.inventory().files


def test_what_is_not_slipways_is_not_watched(host):
    host.write(BIRD[1:], "the user's own")
    host.write("var/lib/slipway/stamp/foreign", "-")
    take(host)
    assert not host.inventory().copied


def test_new_keys_and_tighter_modes_stay(host):
    take(host)
    host.write(KEYS[1:], "key-2")
    (host / MANIFEST[1:]).chmod(0o600)
    assert not host.inventory().files


def test_a_restart_that_is_held_back_stays_owed(host):
    take(host)
    for reader in ("etcd", "bird"):
        host.write(f"var/lib/slipway/inventory/owed/{reader}")
    repair(host, held=["etcd"])
    assert host.inventory().owed == ("etcd",)
    assert "systemctl reload-or-restart bird" in host.calls("systemctl")
    assert not host.calls("ctr")


@pytest.mark.parametrize(("pair", "expected"), [("ca", "rotated"), ("etcd/ca", "rotated"), ("apiserver", "missing")])
def test_the_copy_of_an_authority_is_outdated_after_a_rotation_by_hand(host, pair, expected):
    crt, key = (f"/etc/kubernetes/pki/{pair}.{kind}" for kind in ("crt", "key"))
    host.write(crt[1:], certificate(timedelta(days=1)))
    host.write(key[1:], "key")
    take(host)
    (host / key[1:]).unlink()
    assert host.inventory().files == {key: "missing"}
    host.write(crt[1:], certificate(timedelta(days=2)))
    assert host.inventory().files == {key: expected}


def test_kernel_settings_packages_and_units_are_compared(host):
    host.run("files", host_files.host(CLUSTER).values)
    host.write("packages/curl")
    host.program("rpm", "exit 1")
    take(host, "curl", "never-offered")
    (host / "packages/curl").unlink()
    host.write("sysctl/net.ipv4.ip_forward", "0\n")
    host.program("modprobe", "[[ $3 != overlay ]] || echo insmod overlay.ko")
    show = "Id=bird.service\nActiveState=activating\nSubState=auto-restart\n\nId=a.timer\nActiveState=active\n"
    host.program("systemctl", f"echo '{show}UnitFileState=disabled'")
    seen = host.inventory()
    assert (seen.packages, seen.modules, seen.sysctls) == (("curl",), ("overlay",), {"net.ipv4.ip_forward": ("0", "1")})
    assert {name: (unit.running, unit.enabled) for name, unit in seen.units.items()} == {
        "bird": (False, True),
        "a.timer": (True, False),
    }


def test_a_reset_leaves_no_copy_of_the_clusters_keys(host):
    take(host)
    host.write(KEYS[1:], "")
    repair(host, files=[KEYS])
    (host / KEYS[1:]).unlink()
    host.bash("\n".join([shell._source("lib/base.sh"), shell._source("lib/reset.sh"), "exclusive", "reset_node"]))
    assert not [path for path in (host / "var/lib/slipway").rglob("*") if path.name == "config.json"]


def test_a_damaged_certificate_is_drift_and_hides_no_other_fact(host):
    path = "/etc/kubernetes/pki/apiserver.crt"
    host.write("etc/os-release", "ID=debian")
    host.write("etc/kubernetes/manifests/kube-apiserver.yaml", "  image: kube-apiserver:v1.34.3")
    host.write("var/lib/slipway/stamp/phase", "joined")
    host.write(path[1:], certificate(timedelta(days=1)))
    take(host)

    def observed():
        return HostFacts.parse(host.run("observe", {"settle": False}), 0)

    host.write(path[1:], certificate(timedelta(days=2)))
    assert not observed().inventory.files
    host.write(path[1:], "oops")
    assert (observed().inventory.files, str(observed().control_plane)) == ({path: "damaged"}, "1.34.3")
