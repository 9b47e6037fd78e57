"""The assets from the real engine, given to the real programs that read them."""

import json
import subprocess

import pytest

from slipway.components.bootkube import ignition, manifests
from slipway.lab.core import debian, system
from slipway.settings.bootkube import Bootkube
from tests.support.apiserver import ApiServer, eventually, free_port
from tests.support.bootkube import FILES, SECRET_FILES, SECTION, ignition_files, load, own, secret_data
from tests.support.fakes.plugins import add_command_and_tls
from tests.support.project import Project


class BootedApi(ApiServer):
    """It has no certificate but those in the manifests, and the one that etcd's signer would give a member."""

    def __init__(self, folder):
        super().__init__(folder / "api")
        self.project = Project(folder / "project")
        self.manifests = self.project.folder / "generated/manifests"
        self.kubeconfig = self.project.folder / "generated/auth/kubeconfig"

    def _start(self):
        add_command_and_tls(self.project)
        section = {"endpoint": f"127.0.0.1:{self.port}", "serviceCidr": "10.96.0.0/16", "ignitionVersion": "3.3.0"}
        self.project.config = {"bootkube": SECTION | section}
        self.project.up()
        self.outputs, at = self.project.outputs(), self.folder
        tree = self.outputs["certificates"]
        member = own("member", {"cert": tree["etcd-ca.crt"], "key": tree["etcd-ca.key"]}, hosts=["localhost"])
        files = {f"member.{part}": text for part, text in member.items()}
        for name in ("kube-controller-manager", "kube-apiserver"):
            files |= secret_data((self.manifests / f"{name}-secret.yaml").read_text())
        for name, text in files.items():
            (at / name).write_text(text)

        self.etcd_port = free_port()
        self.spawn(
            "etcd",
            debian.artifacts(print) / "etcd/usr/bin/etcd",
            f"--data-dir={at}/etcd",
            f"--listen-client-urls=https://127.0.0.1:{self.etcd_port}",
            f"--advertise-client-urls=https://localhost:{self.etcd_port}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            f"--cert-file={at}/member.cert",
            f"--key-file={at}/member.key",
            f"--trusted-ca-file={at}/etcd-client-ca.crt",
            "--client-cert-auth",
            "--unsafe-no-fsync",
        )
        from_secret = {
            "etcd-cafile": "etcd-client-ca.crt",
            "etcd-certfile": "etcd-client.crt",
            "etcd-keyfile": "etcd-client.key",
            "tls-cert-file": "apiserver.crt",
            "tls-private-key-file": "apiserver.key",
            "client-ca-file": "kube-ca.crt",
            "requestheader-client-ca-file": "aggregator-ca.crt",
            "proxy-client-cert-file": "apiserver-proxy.crt",
            "proxy-client-key-file": "apiserver-proxy.key",
            "service-account-key-file": "service-account.pub",
            "service-account-signing-key-file": "service-account.key",
        }
        server = self.spawn(
            "apiserver",
            self._programs / "kube-apiserver",
            *(f"--{flag}={at}/{name}" for flag, name in from_secret.items()),
            f"--etcd-servers=https://localhost:{self.etcd_port}",
            "--requestheader-allowed-names=kube-apiserver-proxy",
            "--requestheader-username-headers=X-Remote-User",
            "--bind-address=127.0.0.1",
            f"--secure-port={self.port}",
            # It must advertise an address outside loopback. Without a reconciler nothing is told of it.
            "--advertise-address=192.0.2.1",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            f"--service-cluster-ip-range={section['serviceCidr']}",
            "--service-account-issuer=https://kubernetes.default.svc",
        )
        eventually(lambda: server.poll() is not None or self.kubectl("get", "--raw=/readyz", ok=False), 180)
        assert server.poll() is None, (at / "apiserver.log").read_text()[-2000:]
        self.spawn(
            "controller-manager",
            self._programs / "kube-controller-manager",
            f"--kubeconfig={at}/kubeconfig",
            f"--cluster-signing-cert-file={at}/kube-ca.crt",
            f"--cluster-signing-key-file={at}/kube-ca.key",
            "--controllers=namespace,garbagecollector,serviceaccount,csrsigning",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
        )
        eventually(lambda: self.get("serviceaccount", "default", "kube-system"), 120)

    def who(self, *options):
        return json.loads(self.kubectl("auth", "whoami", "--output=json", *options))["status"]["userInfo"]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with BootedApi(tmp_path_factory.mktemp("booted")) as server:
        yield server


@pytest.fixture(scope="module")
def validator():
    """Debian's package is unpacked and not installed, since it would add itself to this computer's initramfs."""

    def unpack(folder):
        (folder / "lists/partial").mkdir(parents=True)
        apt = ["apt-get", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
        system.run(*apt, "update")
        system.run(*apt, "download", "ignition", cwd=folder)
        system.run("dpkg-deb", "--extract", *folder.glob("ignition_*.deb"), folder / "package")

    program = system.cached("debian-ignition", unpack) / "package/usr/bin/ignition-validate"
    return lambda config: subprocess.run([program, "-"], input=config, text=True, capture_output=True)


def test_the_generated_kubeconfigs_and_service_account_key_log_in(api):
    admin = api.who()
    assert (admin["username"], admin["groups"]) == ("system:admin", ["system:masters", "system:authenticated"])
    kubelet = api.who(f"--kubeconfig={api.kubeconfig}-kubelet")
    assert kubelet["username"] == "system:serviceaccount:kube-system:default"
    assert api.who("--tls-server-name=kubernetes.default.svc") == api.who("--tls-server-name=10.96.0.1") == admin
    assert api.kubectl("get", "--raw=/readyz", "--tls-server-name=other.example.net", ok=False) is None

    token = api.kubectl("create", "token", "default", "--namespace=kube-system").strip()
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
    verdict = json.loads(api.kubectl("create", "--filename=-", "--output=json", stdin=json.dumps(review)))
    assert verdict["status"]["authenticated"]


def test_the_api_accepts_every_manifest_with_strict_validation(api):
    stages = manifests.stages(Bootkube.model_validate(SECTION))
    assert {file for stage in stages for file in stage} == {path.name for path in api.manifests.iterdir()} == FILES
    strict = ("create", "--validate=strict", "--warnings-as-errors")
    for stage in stages:
        api.kubectl(*strict, *(f"--filename={api.manifests / file}" for file in stage))
        eventually(lambda: api.kubectl("wait", "--for=condition=Established", "crd", "--all", ok=False))
    stored = api.get("appversions", "machine-api", "tectonic-system")
    assert (stored["upgradereq"], stored["upgradecomp"], stored["status"]["paused"]) == (1, 0, False)

    text = (
        (api.manifests / "machine-api-operator.yaml").read_text().replace("name: machine-api-operator", "name: other")
    )
    trial = (*strict, "--dry-run=server", "--filename=-")
    assert api.kubectl(*trial, stdin=text)
    assert api.kubectl(*trial, stdin=text.replace("replicas:", "replica:"), ok=False) is None

    for stage in reversed(stages):
        api.kubectl("delete", *(f"--filename={api.manifests / file}" for file in stage))


def test_ignition_validate_accepts_the_config_whose_entries_are_the_local_copies(api, validator):
    config = api.outputs["ignition"]
    files = ignition_files(config)
    copies = api.manifests.parent.glob("*/*")
    assert files == {
        f"{path.parent.name}/{path.name}": (path.stat().st_mode & 0o777, path.read_bytes()) for path in copies
    }
    assert len(files) == 22

    # Debian has Ignition 2.14, which knows no later spec than 3.3.
    texts = {path: content.decode() for path, (_, content) in files.items()}
    for each in [config, *(ignition.config(f"3.{minor}.0", texts, []) for minor in range(3))]:
        done = validator(each)
        assert (done.returncode, done.stdout + done.stderr) == (0, "")
    assert validator(config.replace('"/opt/', '"opt/')).returncode == 1


@pytest.mark.slow
def test_the_same_objects_are_applied_edited_and_removed(api):
    project, section = api.project, api.project.config["bootkube"]
    api.attach(project)
    assert len([change for change in project.preview().changes if change.startswith("+ Secret bootkube-")]) == 8
    project.up()
    listed = ("get", f"--filename={api.manifests}", "--ignore-not-found", "--output=json")
    live = {(each["kind"], each["metadata"]["name"]): each for each in json.loads(api.kubectl(*listed))["items"]}

    def holds(whole, part):
        if isinstance(part, dict):
            return all(holds(whole.get(key), value) for key, value in part.items())
        return len(whole) == len(part) and all(map(holds, whole, part)) if isinstance(part, list) else whole == part

    for file in FILES:
        wanted = load((api.manifests / file).read_text())
        assert holds(live[wanted["kind"], wanted["metadata"]["name"]], wanted), file
    stored = project.stored_text()
    for file in SECRET_FILES:
        assert not [
            key for key, data in load((api.manifests / file).read_text())["data"].items() if data and data in stored
        ]
    project.assert_settled()

    section |= {"cloudConfig": project.secret("[Global]"), "mao": section["mao"] | {"replicas": 4}}
    edited = project.up().changes
    assert {"~ Secret bootkube-kube-cloud-config", "~ ConfigMap bootkube-mao-config"} < edited
    assert len(edited) == 4
    assert "replicas: 4" in api.get("configmap", "mao-config-v1", "kube-system")["data"]["mao-config"]

    api.kubeconfig = api.folder / "kubeconfig"  # the generated one goes with the stack
    project.destroy()
    assert api.get("namespace", "tectonic-system")["status"]["phase"] == "Active"
    assert api.get("secret", "kube-apiserver", "kube-system") is None
