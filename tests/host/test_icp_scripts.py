"""ICP's scripts in a real bash, for what the lab's Debian does not reach.

A folder stands for the host's root. Package managers, Docker and mount are fakes that record their calls.
`SLIPWAY_TEST_BASH` names another bash, such as RHEL 7's 4.2.
"""

import base64
import hashlib
import http.server
import io
import os
import re
import shutil
import subprocess
import tarfile
import threading

import pytest

from slipway.components.icp import files, sources
from slipway.host import shell
from slipway.settings.icp import config as icp_config
from slipway.settings.icp.sources import Download
from tests.support.icp import NASTY

TOOLS = "awk base64 cat chmod cp curl cut date dirname grep gzip install mkdir mktemp mv paste rm rmdir sed sha256sum"
TOOLS += " sort tail tar tee touch uniq xargs echo"
IMAGE = "ibmcom/icp-inception:3.1.2"
USUAL = {"image": IMAGE, "masks": [], "verbosity": "", "uninstaller": "first", "api_port": 6443}
NO_FILE = sources.download(None)


class Host:
    """Its PATH has no Python, and nothing that could change this computer."""

    def __init__(self, root):
        self.root = root
        for folder in ("bin", "etc", "opt/ibm/cluster", "proc/sys/vm", "var/lib/slipway-icp/stamp", "var/log", "tmp"):
            (root / folder).mkdir(parents=True)
        for tool in TOOLS.split():
            (root / "bin" / tool).symlink_to(shutil.which(tool))
        (root / "bin/bash").symlink_to(os.environ.get("SLIPWAY_TEST_BASH") or shutil.which("bash"))
        self.has(sync="", chown="", rpm="", yum="", systemctl="")

    def has(self, **programs):
        for name, body in programs.items():
            program = self.root / "bin" / name.replace("_", "-")
            program.write_text(f'#!/bin/sh\ncd {self.root}\necho "{program.name} $*" >>calls\n{body}\n')
            program.chmod(0o755)

    def write(self, path, text):
        (self.root / path).write_text(text)

    def read(self, path):
        return (self.root / path).read_text()

    def stamp(self, **stamps):
        for name, text in stamps.items():
            self.write(f"var/lib/slipway-icp/stamp/{name}", text + "\n")

    def run(self, script, *arguments, **values):
        """Returns its output, and keeps its status and its calls."""
        text = shell.compose(f"icp/{script}", USUAL | values)
        text = re.sub(r"^export LC_ALL=C PATH=.*", "export LC_ALL=C", text, flags=re.MULTILINE)
        text = re.sub(r"(?<=[\s=<>\"'])/(?=(etc|opt|var|proc|run|usr/share)/)", f"{self.root}/", text)
        self.write("calls", "")
        environment = {"PATH": str(self.root / "bin"), "TMPDIR": str(self.root / "tmp")}
        done = subprocess.run(
            [self.root / "bin/bash", "-s", "--", *arguments],
            input=text,
            text=True,
            capture_output=True,
            env=environment,
        )
        self.status, self.calls = done.returncode, self.read("calls").replace(str(self.root), "")
        assert list((self.root / "tmp").iterdir()) == []
        return (done.stdout + done.stderr).replace(str(self.root), "")


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "root")


def tarball():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        entry = tarfile.TarInfo("images.tar")
        entry.size = 5
        archive.addfile(entry, io.BytesIO(b"saved"))
    return content.getvalue()


@pytest.fixture
def served():
    """A URL that wants the password NASTY."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            known = self.headers["Authorization"] == "Basic " + base64.b64encode(f"me:{NASTY}".encode()).decode()
            self.send_response(200 if known else 401)
            self.end_headers()
            self.wfile.write(content)

    content = tarball()
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/icp[1].tar.gz", hashlib.sha256(content).hexdigest()
        server.shutdown()


LOADING = "case $1 in load) cat >loaded ;; inspect) test -e loaded ;; esac"


def test_a_tarball_is_fetched_with_any_password_checked_and_loaded_once(host, served):
    url, digest = served
    host.has(docker=LOADING)

    def fetch(password, sha256):
        source = Download(url=url, username="me", password=password, sha256=sha256)
        return host.run("image", docker_config="", **sources.download(source))

    assert "401" in fetch("wrong", digest)
    assert "does not have the checksum" in fetch(NASTY, "0" * 64)
    assert (host.status, list((host.root / "opt/ibm/cluster/images").iterdir())) == (1, [])
    fetch(NASTY, digest)
    assert (host.status, host.read("loaded")) == (0, "saved")
    assert (fetch(NASTY, digest), host.status, "load" in host.calls) == ("", 0, False)


def test_a_tarball_is_copied_from_nfs_and_must_hold_the_installer(host):
    (host.root / "source").write_bytes(tarball())
    docker = "case $1 in load) cat >loaded ;; inspect) exit 1 ;; images) echo ibmcom/icp-inception:3.2.0-ee ;; esac"
    host.has(docker=docker, mount='cp source "$6/a b.tgz"', umount='rm "$1"/*')
    output = host.run("image", docker_config="", **sources.download(Download(url="nas:/export/icp/a b.tgz")))
    assert "mount -t nfs -o ro,soft nas:/export/icp /tmp/" in host.calls
    assert (host.status, host.read("loaded")) == (1, "saved")
    assert "Set `icp.image` to its installer: ibmcom/icp-inception:3.2.0-ee" in output


def test_a_registrys_login_is_a_file_that_ends_with_the_pull(host):
    host.has(docker='case $1 in inspect) exit 1 ;; pull) cat "$DOCKER_CONFIG/config.json" >seen ;; esac')
    host.run("image", docker_config='{"auths": "hush"}', **NO_FILE)
    assert (host.status, host.read("seen"), "hush" in host.calls) == (0, '{"auths": "hush"}\n', False)


@pytest.mark.parametrize(
    ("release", "wanted"), [("16.04", "python-yaml"), ("18.04", "python-yaml"), ("7.9", "PyYAML device-mapper")]
)
def test_prerequisites_on_the_old_systems(host, release, wanted):
    host.write("etc/os-release", f'VERSION_ID="{release}"\n')
    host.write("proc/sys/vm/max_map_count", "65530\n")
    host.has(
        rpm="exit 1", useradd="touch made", getent=f"test -e made && echo icpdeploy:x:1:1::{host.root}/home:/bin/sh"
    )
    if release != "7.9":
        host.has(apt_get="", dpkg="", dpkg_query="")
    for _ in range(2):
        assert host.run("prerequisites", public_key="ssh-rsa AAAA\n", mounts_shares=True) == "Installing packages\n"
        assert (host.status, wanted in host.calls, "cifs-utils" in host.calls) == (0, True, True)
    assert host.read("home/.ssh/authorized_keys") == "ssh-rsa AAAA slipway-icp\n"
    assert host.read("etc/sysctl.d/90-slipway-icp.conf") == "vm.max_map_count = 262144\n"


def test_docker_comes_from_its_repository_on_ubuntu(host):
    host.write("etc/os-release", "ID=ubuntu\nUBUNTU_CODENAME=xenial\n")
    (host.root / "bin/curl").unlink()
    versions = "printf ' docker-ce | %s | x\\n' 5:20.10.7~3-0~ubuntu 18.03.1~ce-0~ubuntu 18.03.0~ce-0~ubuntu"
    host.has(curl="", gpg="", apt_get="", dpkg="echo amd64", dpkg_query="printf installed")
    host.has(apt_cache=f"! test -e etc/apt/sources.list.d/slipway-docker.list || {versions}")
    for version, chosen in {"18.03": "18.03.1~ce-0~ubuntu", "20.10": "5:20.10.7~3-0~ubuntu"}.items():
        host.run("docker", package="docker-ce", version=version, **NO_FILE)
        assert (host.status, f"install --yes --quiet docker-ce={chosen}\n" in host.calls) == (0, True)
    assert host.read("etc/apt/sources.list.d/slipway-docker.list").endswith("/linux/ubuntu xenial stable\n")
    assert "no repository has docker-ce 17" in host.run("docker", package="docker-ce", version="17", **NO_FILE)


def test_docker_comes_from_its_repository_or_ibms_bundle_on_rhel(host):
    host.has(yum='[ "$2" != list ]', yum_config_manager="")
    host.run("docker", package="docker-ce", version="18.03.1", **NO_FILE)
    assert (host.status, "--setopt=obsoletes=0 docker-ce-18.03.1*\nsystemctl enable docker" in host.calls) == (0, True)
    assert "/centos/7/$basearch/stable\n" in host.read("etc/yum.repos.d/slipway-docker.repo")
    host.has(bundle="", mount='cp bin/bundle "$6/d.bin"', umount='rm "$1"/*')
    host.run("docker", package="docker-ce", version="", **sources.download(Download(url="nfs://nas/d.bin")))
    assert (host.status, "bundle --install" in host.calls, "yum" in host.calls) == (0, True, False)


MASTER, OLD = "t0 192.0.2.1 m 22 boot,master,proxy,management ssh-ed25519 K", "t1 192.0.2.2 old 22 worker ssh-ed25519 K"
NEW = "t2 192.0.2.3 new 2222 worker ssh-ed25519 K"
DOCKER = r"""case "$*" in
  inspect*Labels*) cat earlier ;;
  logs*) printf '\033[0;32mTASK [a step] ***\r\nok: hush-hush\n' ;;
  wait*) cat status ;;
  *" get nodes"*) echo old Ready worker 1h v1.12 192.0.2.2 ;;
  *" drain "*) exit "$(cat drain)" ;;
esac"""


@pytest.fixture
def boot(host):
    host.has(docker=DOCKER, ssh="cat >/dev/null")
    host.stamp(members=f"{MASTER}\n{OLD}", config="c")
    for name, text in {"earlier": "", "status": "0", "drain": "0"}.items():
        host.write(name, text)
    return host


def test_the_installer_shows_its_headings_and_is_taken_up_again(boot):
    boot.write("status", "2")
    output = boot.run("install", verbosity="-vv", masks=["hush-hush"])
    assert (boot.status, f"{IMAGE} install -vv\n" in boot.calls) == (1, True)
    assert "ok: [secret]\nerror: the installer's `install` ended with status 2" in output
    boot.write("status", "0")
    boot.write("earlier", "install c|running|0")
    assert boot.run("install") == "Taking up the installer's earlier run\nTASK [a step]\n"
    assert (boot.status, "docker run" in boot.calls) == (0, False)
    assert (boot.run("install"), "docker" in boot.calls) == ("", False)


def test_a_failed_installation_is_uninstalled_too_and_never_holds_up_a_destroy(boot):
    assert (boot.run("uninstall"), boot.calls) == ("", "")
    boot.write("status", "2")
    boot.run("install")
    assert "\nunclean\n" in boot.run("uninstall")
    assert (boot.status, f"{IMAGE} uninstall\n" in boot.calls) == (0, True)


def test_only_the_newest_uninstaller_uninstalls_and_it_must_succeed(boot):
    boot.run("install")
    boot.run("install", uninstaller="second")
    assert (boot.run("uninstall"), boot.calls) == ("", "")
    for status in (1, 0):
        boot.write("status", str(status))
        boot.run("uninstall", uninstaller="second")
        assert (boot.status, (boot.root / "var/lib/slipway-icp/stamp/installed").exists()) == (status, bool(status))


def test_a_new_worker_joins_first_and_one_that_cannot_be_drained_stays(boot):
    boot.run("install")
    boot.run("hosts", members=f"{MASTER}\n{NEW}")
    assert "[worker]\n192.0.2.3 ansible_port=2222\n192.0.2.2\n\n" in boot.read("opt/ibm/cluster/hosts")
    boot.write("drain", "1")
    assert "cannot drain old, which stays in the cluster" in boot.run("workers")
    assert re.findall(r"worker -l \S+(?=\n)|drain old|uninstall|delete node", boot.calls) == [
        "worker -l 192.0.2.3",
        "drain old",
    ]
    boot.write("drain", "0")
    boot.run("workers")
    steps = re.findall(r"worker -l|drain old|uninstall -l \S+(?=\n)|delete node old", boot.calls)
    assert (boot.status, steps) == (0, ["drain old", "uninstall -l 192.0.2.2", "delete node old"])
    assert "192.0.2.2" not in boot.read("opt/ibm/cluster/hosts")


def test_one_worker_in_a_run_is_drained_before_its_machine_goes(boot):
    boot.run("install")
    assert (boot.run("drain", machine="t2", drained_before="other"), boot.calls) == ("", "")
    assert "old would be deleted while other is away" in boot.run("drain", machine="t1", drained_before="other")
    assert (boot.status, boot.calls) == (1, "")
    assert boot.run("drain", machine="t1", drained_before="") == "Draining old\nmember\n"
    boot.write("drain", "1")
    assert "cannot drain old" in boot.run("drain", machine="t1", drained_before="")
    assert boot.status == 1


def test_a_ready_worker_that_refuses_the_login_is_drained_and_not_uninstalled(boot):
    boot.run("install")
    boot.stamp(members=MASTER)
    boot.has(ssh='cat >/dev/null; case "$*" in *@192.0.2.2*) exit 255 ;; esac')
    assert "old does not answer" in boot.run("workers")
    assert "--server=https://192.0.2.1:6443 " in boot.calls
    assert (boot.status, re.findall("drain old|uninstall|delete node", boot.calls)) == (0, ["drain old", "delete node"])


def test_only_a_node_that_icp_has_already_may_be_down(boot):
    boot.has(ssh='cat >/dev/null; case "$*" in *@192.0.2.[23]*) echo no route; exit 255 ;; esac')
    assert "cannot log in to old" in boot.run("hosts", members=f"{MASTER}\n{OLD}")
    boot.run("install")
    output = boot.run("hosts", members=f"{MASTER}\n{OLD}\n{NEW}")
    assert "warning: /etc/hosts of old stays as it was: no route\nerror: the boot node cannot log in to new" in output
    assert "have the host name or address m\n" in boot.run("hosts", members=f"{MASTER}\n{NEW.replace('new', 'm')}")


def test_a_host_of_another_cluster_is_refused_and_a_renamed_node_keeps_its_host(host):
    host.write("etc/os-release", 'ID="rhel"\nVERSION_ID="7.9"\n')
    host.write("etc/hosts", "127.0.0.1 localhost\n")
    host.has(ip="echo '2: eth0 inet 192.0.2.11/24'", uname="echo one", getent="exit 2")

    def claim(**changes):
        values = {"cluster_id": "ours", "claim": "first", "private_address": "", "earlier": "", **changes}
        return host.run("claim", "-", "192.0.2.99 50000 192.0.2.11 2222", **values)

    assert "a cluster that the stack did not build" in claim()
    host.has(systemctl="exit 3")
    assert "192.0.2.1 is no IPv4 address of this host" in claim(private_address="192.0.2.1")
    assert claim().startswith("machine=first\naddress=192.0.2.11\nhostname=one\nport=2222\nsystem=rhel 7.9\n")
    assert "another stack has this host" in claim(cluster_id="theirs")
    assert "not the machine that the node had" in claim(earlier="another")
    assert claim(claim="second").startswith("machine=first\n")
    for name, is_kept in {"first": True, "second": False}.items():
        assert host.run("release", claim=name) == ""
        assert (host.status, (host.root / "var/lib/slipway-icp").exists()) == (0, is_kept)


def test_the_preinstall_hook_edits_each_config_yaml_until_icp_is_installed(host):
    def written(config):
        host.run("config", config=config, private_key="k")
        edit = "echo ' hooked' >>/opt/ibm/cluster/config.yaml"
        host.run("hook", hook="preinstall", commands=edit, on_failure="fail")
        return host.read("opt/ibm/cluster/config.yaml")

    assert [written(each) for each in "aab"] == ["a hooked\n", "a hooked\n", "b hooked\n"]


@pytest.mark.parametrize("has_copy", [True, False], ids=["today", "installed by 0.1.0"])
def test_a_new_registry_login_keeps_the_hooks_edits_of_an_installed_config_yaml(host, has_copy):
    config = {"docker_password": "old", "docker_username": "me", "etcd": ["a", "b"], "mtu": 1500, "z": {"k": NASTY}}
    host.run("config", config=files.config_yaml(config), private_key="k")
    edited = host.read("opt/ibm/cluster/config.yaml").replace("1500", "1400")
    host.write("opt/ibm/cluster/config.yaml", f"{edited}# the hook's\nadded:\n- 1")
    host.stamp(installed="yes")
    if not has_copy:
        (host.root / "var/lib/slipway-icp/config.yaml").unlink()
    for change in ({"docker_password": NASTY}, {"etcd": ["c"]}):
        config |= change
        assert host.run("config", config=files.config_yaml(config), private_key="k") == ""
        assert icp_config.parse(host.read("opt/ibm/cluster/config.yaml"), "") == config | {"mtu": 1400, "added": [1]}
