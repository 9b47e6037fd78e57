"""Seeded histories of edits, each run in one of the real engine's ways, on fake hosts."""

import copy
import random

import pytest

from slipway.maps import lookup
from tests.support.reviews import review_of

pytestmark = pytest.mark.long
EDITS = ("version", "kubelet", "kubelet", "label", "file", "nodes", "swap", "none")
VERSIONS = ("1.33.4", "1.33.5", "1.34.3")


class History:
    def __init__(self, project, world, rng):
        self.project, self.world, self.rng = project, world, rng
        self.accepted, self.told = copy.deepcopy(project.config), []

    def edit(self):
        config, rng = self.project.config, self.rng
        cluster, nodes = config["cluster"], config["nodes"]
        name, kind = rng.choice(sorted(nodes)), rng.choice(EDITS)
        if kind == "version":
            cluster["version"] = rng.choice([each for each in VERSIONS if each != cluster["version"]])
        elif kind == "kubelet":
            cluster["kubelet"] = {"config": {"maxPods": rng.randrange(30, 100)}}
        elif kind == "label":
            nodes[name]["labels"] = {"a": f"v{rng.randrange(100)}"}
        elif kind == "file":
            cluster["files"] = {"/etc/motd": f"v{rng.randrange(100)}"}
        elif kind == "nodes":
            for each in rng.sample(["cp-2", "cp-3", "cp-4", "w-2", "w-3"], rng.choice([1, 2])):
                if not nodes.pop(each, None):
                    nodes[each] = self.world.node(each)
        elif kind == "swap":
            self.project.config = {"kubeconfig": {"file": "kc"}}
        self.told.append(kind)

    def meddle(self):
        """What happens to a worker behind Pulumi's back."""
        name = self.rng.choice([name for name in sorted(self.world.nodes) if name.startswith("w-")] or [None])
        if name and self.rng.random() < 0.2:
            del self.world.nodes[name]
            self.told.append(f"the Node {name} is deleted")

    def way(self):
        rng = self.rng
        nodes, hosts, cluster = (
            sorted(each["urn"] for each in self.project.resources(f"index:{kind}"))
            for kind in ("Node", "Host", "Cluster")
        )
        match rng.choice(["plain", "refresh", "target", "target", "replace"]):
            case "refresh":
                return {"refresh": True}
            case "target":
                others = [urn for urn in hosts + cluster if rng.random() < 0.75]
                return {"target": rng.sample(nodes, rng.choice([1, 2])) + others}
            case "replace":
                return {"replace": rng.sample(nodes, rng.choice([1, 2, 3]))}
        return {}

    def step(self):
        project, world = self.project, self.world
        self.meddle()
        self.edit()
        way = self.way()
        self.told.append(way)
        review = review_of(project, **way)
        assert review.outcome != "failed", review
        if review.outcome == "refused" and self.rng.random() < 0.5:
            project.config = copy.deepcopy(self.accepted)
            return
        members = {name for name, host in world.hosts.items() if host.stamp.get("phase") == "joined"}
        registered, control_planes = set(world.nodes), len(world.members)
        world.events.clear()
        world.fewest_members = control_planes
        options = [f"--{key}={urn}" for key in ("target", "replace") for urn in way.get(key, ())]
        result = project.up(*options, *["--refresh"] * ("refresh" in way), ok=None)
        self.told.append(f"{review.outcome}, exit {result.code}")

        assert world.fewest_members >= min(control_planes - 1, control_planes // 2 + 1), "etcd shrank too far"
        assert sum(member.in_etcd for member in world.members.values()) > len(world.members) // 2
        assert not world.skewed
        for name in members & {event.split()[1] for event in world.only("reset")}:
            if review.outcome == "refused":  # only what was asked for by name
                assert name not in project.config["nodes"] or f"cluster-{name}'" in str(way.get("replace"))
            else:
                assert any(name in line for line in review.destructive), (name, review)
            if name in registered:
                assert world.events.index(f"drain {name}") < world.events.index(f"reset {name}")
        if result.code == 0:
            self.check_hosts(whole="target" not in way)
        if any(each.get("pendingReplacement") for each in project.resources()):
            self.resume(refused=review.outcome == "refused")
        if review.outcome == "refused" and result.code:
            project.config = copy.deepcopy(self.accepted)
        else:
            self.accepted = copy.deepcopy(project.config)

    def resume(self, refused):
        """Another failure has ended the run between the halves of a replacement. The docs say what to do."""
        if refused:
            self.project.config = copy.deepcopy(self.accepted)
        assert any(not self.project.up("--refresh", "--disable-integrity-checking", ok=None).code for _ in range(3))
        self.check_hosts(whole=True)

    def check_hosts(self, whole):
        """State says what the hosts have, and after a run of the whole stack so does the stack's file."""
        cluster = self.project.config.get("cluster", {})
        for node in self.project.resources("index:Node"):
            inputs = node["inputs"]
            host = self.world[inputs["name"]]
            has = host.kubelet, host.max_pods
            # The Cluster tries its settings on a control plane, and records them.
            records = [node, *(self.project.resources("index:Cluster") if inputs["role"] == "control-plane" else ())]
            recorded = [
                (each["inputs"]["version"], lookup(each, "inputs.settings.kubelet.config.maxPods")) for each in records
            ]
            assert has in recorded or node["outputs"].get("drift"), inputs["name"]
            if whole:
                assert has == (cluster["version"], lookup(cluster, "kubelet.config.maxPods")), inputs["name"]
                files = {path: file[0] for path, file in host.custom.get("files", {}).items()}
                assert files == cluster.get("files", {}), inputs["name"]
        if whole:
            running = {name for name, host in self.world.hosts.items() if host.kubelet}
            assert running == set(self.project.config["nodes"])


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 9))])
def test_no_history_loses_quorum_resets_an_unnamed_node_or_ends_green_with_a_wrong_host(simulated, world, seed):
    project = simulated("cp-1", "cp-2", "cp-3", "w-1", "w-2")
    (project.folder / "kc").write_text(project.outputs()["kubeconfig"])
    history = History(project, world, random.Random(seed))
    try:
        for _ in range(10):
            history.step()
    finally:
        print(*history.told, sep="\n")
