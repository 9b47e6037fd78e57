"""Today's code on each release's examples: it deletes and replaces nothing, and runs no step again.

Slipway's resources and commands are judged by their handlers. Of any other plugin's, no input may change at all,
apart from those that hold scripts for machines and pods that are yet to start, and the life of Hubble's
certificates.
"""

import copy
import json
import lzma
import pathlib
import re

import pytest

from slipway.contract import properties
from slipway.host import shell
from slipway.lab.fakes.plugins import command
from slipway.plugin import Handlers
from slipway.provider.addons import connection
from slipway.provider.runtime.handler import Operation, Session
from slipway.settings.applications.manifest_objects import OWNER
from tests.releases import graphs

RECORDED = {
    f"{path.parent.name}-{name}": case
    for path in sorted(pathlib.Path(__file__).parent.glob("*/graphs.json.xz"))
    for name, case in json.loads(lzma.decompress(path.read_bytes())).items()
}
# Each of these is updated in place. The provider has `enableSecretMutable`, without which a Secret would be replaced.
HOLDS_SCRIPTS = {
    ("azure-native:keyvault:Secret azure-pool-burst", "properties.value"),
    ("kubernetes:core/v1:Secret cluster-autoscaler-cloud-config", "stringData"),
    ("kubernetes:apps/v1:Deployment autoscaler", "spec.template.metadata.annotations.slipway/configuration"),
}
# In the real chart, these values change nothing but the Secrets with Hubble's certificates.
NEW_VALUES = {("kubernetes:helm.sh/v3:Release cilium", f"values.{key}") for key in ("tls", "hubble.tls")}
API_VARIABLES = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")
# An update that only stores this output, and encrypts the snapshots on the hosts.
NEW_OUTPUTS = {("slipway:index:Cluster cluster", name) for name in ("snapshotKey", "inventory")}
# Calico takes these in place, and keeps its sessions with the routers.
CALICO_ROUTES = re.compile(
    r"kubernetes:\S+:BGPFilter calico-bgp-slipway-no-pod-routes: spec.(ex|im)portV4"
    r"|kubernetes:\S+:IPPool calico-loopback-\S+: spec.disableBGPExport"
    r"|kubernetes:core/v1:NodePatch calico-bgp-\S+: metadata.annotations.projectcalico.org/RouteReflectorClusterID"
)
# Updates in place that restart no node. They block the metadata service, and the join token that never expired goes.
SAFER = re.compile(
    r"slipway:index:Host cluster-\S+: metadataService"
    r"|(slipway:index:(AutoscalerToken|JoinToken)|pulumi:providers:slipway) autoscaler: deleted"
    r"|kubernetes:core/v1:Secret autoscaler-token-1: deleted"
    r"|.*: no longer follows \S+(AutoscalerToken\S+)"
    r"|kubernetes:core/v1:Secret cluster-autoscaler-environment: stringData"
    r"|kubernetes:apps/v1:Deployment autoscaler: spec.template.spec.(containers|hostNetwork)"
)
# Only a stack's first run derives its identity on Hetzner from its key. Later ones read it from state.
IDENTITY = re.compile(r".*: no longer follows \S+:HetznerSite\$tls:\S+")
# The one rolling change. tests/engine/test_hardening.py covers it.
HARDENING = re.compile(r"slipway:index:(Cluster|Node) \S+: settings.hardened")
# On Azure, rules and controllers change in place, a narrower role succeeds a wider one, and the file driver goes.
AZURE = re.compile(
    r"azure-native:network:SecurityRule \S+-others: destinationAddressPrefix(es)?"
    r"|azure-native:authorization:RoleAssignment (masters-machines|azure-control-plane-(machines|storage)): deleted"
    r"|kubernetes:\S+ (csi-azurefile-\w+|file.csi.azure.com|azure-file): deleted"
    r"|.*: no longer follows \S+::(csi-azurefile-\w+|file.csi.azure.com|azure-file)"
    r"|.*: no longer follows \S+::(masters-machines|azure-control-plane-(machines|storage))"
    r"|azure-native:keyvault:Secret \S+: no longer follows \S+:Vault::\S+"
    r"|kubernetes:apps/v1:DaemonSet (cloud-\w+-manager|csi-azuredisk-\w+): spec.template.\S+"
    r"|kubernetes:\S+ (azure-cloud-provider: stringData|csi-azuredisk-node: rules)"
)


@pytest.fixture(autouse=True)
def _same_cluster(monkeypatch):
    monkeypatch.setattr(connection, "_identify", lambda kubeconfig: "id")


class Everything(set):
    """What a run without `--target` includes."""

    def __contains__(self, resource):
        return True


def changes(urn, old, new):
    """As the engine asks for them: an ignored input keeps its old value."""
    olds, news = old["inputs"], dict(new["inputs"])
    if f'metadata.annotations["{OWNER}"]' in new["ignoreChanges"]:
        news["metadata"] = copy.deepcopy(news["metadata"])
        annotations, earlier = news["metadata"]["annotations"], olds["metadata"].get("annotations", {})
        del annotations[OWNER]
        annotations |= {OWNER: earlier[OWNER]} if OWNER in earlier else {}
    for key in new["ignoreChanges"]:
        news.pop(key, None)
        news |= {key: olds[key]} if key in olds else {}
    if new["type"].startswith("slipway:"):
        handler, op = Handlers()[new["type"]], Operation(Session(included=Everything()), None)
        handler.check(op, graphs.plain(olds), graphs.plain(news))
        return handler.diff(op, graphs.state(urn, old), graphs.plain(olds), graphs.plain(news))
    if new["type"] == "pulumi:providers:slipway":
        return properties.changes(graphs.plain(olds), graphs.plain(news), ["ssh"])
    if new["type"] in command.HANDLERS:
        return command.HANDLERS[new["type"]].diff(None, {}, command.compared(olds), command.compared(news))
    olds, news = (command.compared(without_pod_scripts(each)) for each in (olds, news))
    return properties.changes(olds, news, sorted({*olds, *news}))


def without_pod_scripts(value):
    """A Deployment or DaemonSet takes up a new script with new pods. So does kube-vip the API's address."""
    if isinstance(value, list):
        value = [item for item in value if not (isinstance(item, dict) and item.get("name") in API_VARIABLES)]
        return value[:2] if value[:2] == ["/bin/sh", "-c"] else list(map(without_pod_scripts, value))
    return {key: without_pod_scripts(item) for key, item in value.items()} if isinstance(value, dict) else value


def with_aliases_followed(before, after):
    """The earlier graph, with each URN that the engine would give a resource whose type has changed."""
    text = json.dumps(before)
    for urn, new in after.items():
        for former in new["formerTypes"]:
            text = text.replace(json.dumps(urn.replace(new["type"], former)), json.dumps(urn))
    return json.loads(text)


def differences(before, after):
    found, before = set(), with_aliases_followed(before, after)
    for urn, old in before.items():
        name = f"{old['type']} {urn.split('::', 3)[3]}"
        if not (new := after.get(urn)):
            found.add(f"{name}: deleted")
            continue
        # A cloud's hosts are prepared again, which disturbs no node, to block the metadata service.
        same = ["provider"] if new["inputs"].get("metadataService") else ["provider", "digests"]
        found |= {f"{name}: {key}" for key in same if old[key] != new[key]}
        found |= {f"{name}: no longer follows {each}" for each in set(old["dependencies"]) - ancestors(after, urn)}
        for change in changes(urn, old, new):
            path = ".".join(change.path)
            if CALICO_ROUTES.fullmatch(f"{name}: {path}") and path not in new["replaceOnChanges"]:
                continue
            if new["replaceOnChanges"] or (name, path) not in HOLDS_SCRIPTS | NEW_VALUES | NEW_OUTPUTS:
                found.add(f"{name}: {path}")
    found = {each for each in found if not (HARDENING.fullmatch(each) or IDENTITY.fullmatch(each))}
    found = {each for each in found if not (SAFER.fullmatch(each) or AZURE.fullmatch(each))}
    # A new command would be a step that runs.
    return found | {f"{urn}: created" for urn in after.keys() - before.keys() if after[urn]["type"] in command.HANDLERS}


def ancestors(graph, urn):
    found, waiting = set(), [urn]
    while waiting:
        new = set(graph.get(waiting.pop(), {}).get("dependencies", ())) - found
        found |= new
        waiting += new
    return found


def today(case):
    before = RECORDED[case]["graph"]
    return graphs.declare(RECORDED[case]["files"], before)


@pytest.mark.parametrize("case", RECORDED)
def test_an_example_stays_as_it_is(case):
    assert differences(RECORDED[case]["graph"], today(case)) == set()


@pytest.fixture
def edited_scripts(monkeypatch):
    """Every script and library gets another line. The result is the names of those that were read."""
    read, read_text = set(), pathlib.Path.read_text

    def edited(path, *arguments, **options):
        text = read_text(path, *arguments, **options)
        if path.suffix != ".sh":
            return text
        read.add(path.name)
        return f"{text}: edited\n"

    monkeypatch.setattr(pathlib.Path, "read_text", edited)
    shell._source.cache_clear()
    yield read
    shell._source.cache_clear()


@pytest.mark.parametrize(
    ("case", "scripts"),
    [
        ("0.1.0-azure", {"azure-boot.sh", "azure-disks.sh", "plain-user-data.sh", "base.sh"}),
        ("0.1.0-metal", {"metal-bgp.sh", "user-data.sh", "base.sh"}),
        ("0.1.0-metal-kube-vip", {"metal-bgp.sh"}),
        ("0.1.0-icp", {"azure-disks.sh", "install.sh", "share.sh", "base.sh"}),
        ("0.1.0-icp-hooks", {"hook.sh", "run-script.sh"}),
        ("0.1.0-cilium-hooks", {"run-script.sh"}),
    ],
)
def test_an_edit_of_every_script_replaces_nothing_and_runs_no_step(case, scripts, edited_scripts):
    after = today(case)
    assert scripts <= edited_scripts
    assert differences(RECORDED[case]["graph"], after) == set()


@pytest.mark.parametrize(
    ("case", "old", "new", "noticed"),
    [
        ("icp-hooks", "echo postinstall", "echo other", "command:remote:Command icp/postinstall: triggers"),
        ("cilium-hooks", "echo b", "echo c", "command:local:Command cilium-post-install: triggers"),
        ("production", "maxPods: 200", "maxPods: 100", "slipway:index:Node cluster-worker-1: kubelet.config.maxPods"),
        ("metal", "c3.medium.x86", "m3.small.x86", "equinix-metal:index/device:Device metal-worker-1: plan"),
        ("rook", "worker-3:", "# worker-3:", "slipway:index:Node cluster-worker-3: deleted"),
    ],
)
def test_a_real_edit_is_noticed(case, old, new, noticed):
    recorded = RECORDED[f"0.1.0-{case}"]
    files = {name: text.replace(old, new) for name, text in recorded["files"].items()}
    after = graphs.declare(files, recorded["graph"])
    assert noticed in differences(recorded["graph"], after)
