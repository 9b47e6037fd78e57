"""`slipway status` and a full etcd, with the real engine and fake hosts."""

import collections
import json
import threading
import time

from slipway.provider.kubeadm.status.api_facts import ANY_POLICY
from slipway.provider.kubeadm.status.expected import KUBE_PROXY
from tests.support.project import eventually


def scripts_by_host(run, trace):
    trace.unlink(missing_ok=True)
    run(env={"SLIPWAY_TRACE": str(trace)})
    scripts = collections.defaultdict(list)
    for line in trace.read_text().splitlines():
        _, _, host, script = line.split("\t")
        scripts[host].append(script)
    return {host: sorted(names) for host, names in scripts.items()}


def test_one_script_for_each_host_and_no_silence_when_things_hang_or_etcd_is_full(simulated, world, tmp_path):
    project, trace = simulated("cp-1", "w-1", "w-2"), tmp_path / "trace"
    seen = scripts_by_host(lambda **options: project.slipway("status", **options), trace)
    assert seen == {"cp-1": ["api-read", "health", "kubelet-certificates"], "w-1": ["health"], "w-2": ["health"]}
    seen = scripts_by_host(project.refresh, trace)
    assert (seen["w-1"], seen["w-2"], seen["cp-1"].count("observe")) == (["observe"], ["observe"], 1)

    world.api_answers[KUBE_PROXY.path] = 404, {}
    gave_up = project.slipway("status", "--timeout", "1s", ok=False)
    assert "unhealthy: the DaemonSet kube-proxy is missing\n next: Run `pulumi up --refresh`." in gave_up
    assert "give it a unit" in project.slipway("status", "--wait", "--timeout", "90", ok=False)
    world.api_answers[ANY_POLICY] = 200, {"items": [{}]}  # pods that a policy isolates are no fault
    threading.Timer(3, world.api_answers.pop, [KUBE_PROXY.path]).start()
    assert json.loads(project.slipway("status", "--wait", "--timeout", "1m", "--json").stdout)["healthy"]

    world.etcd_is_full = True
    assert "etcd is full" in project.refresh()
    project.config["nodes"]["w-1"]["labels"] = {"rack": "a"}
    assert "next: Run `slipway etcd recover`." in project.up(ok=False)
    assert "NOSPACE" in project.slipway("etcd", "status", ok=False)

    world.pauses = {"api-read cp-1": 11, "health w-1": 11}
    began = time.monotonic()
    problems = json.loads(project.slipway("status", "--json", ok=False).stdout)["problems"]
    assert time.monotonic() - began < 30, "the limits add up to 13 s, and the rest is for a busy computer"
    assert [problem[:23] for problem in problems] == [
        "no control plane answer",
        "w-1: no result after 8 ",
        "etcd is full (alarm NOS",
    ]
    eventually(lambda: not world._running)
