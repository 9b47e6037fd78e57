"""Teaches fake hosts the scripts and the objects of a rotation. They prove its order, and nothing about TLS."""

import base64
import functools
import json

from slipway.provider.kubeadm.authority.keys import Keys
from tests.support.simulated_host import merge_patch


def _encoded(text):
    return base64.b64encode(text.encode()).decode()


def _rotate_control_plane(host, step, names, contents, **_):
    world, new = host.world, dict(zip(names, contents, strict=True))
    world.steps.append(f"{step} {host.name}")
    host.next_keys = new
    world.handed_out.add(new["ca.key"])
    if step == "issue":
        world.signing = Keys(new)
    old = world.authority.replace(new["ca.crt"], "")
    bundles = {"issue": new["ca.crt"] + old, "drop": new["ca.crt"]}
    world.authority = bundles.get(step, world.authority if old != world.authority else old + new["ca.crt"])


def _rotate_kubelet(host, step, authority, **_):
    host.world.steps.append(f"{step} {host.name}")
    host.trusted = authority if step == "drop" else host.trusted + authority


def _kubectl(host, usual, arguments, input):
    world = host.world
    match [word for word in arguments if not word.startswith("--")]:
        case ["get", "configmaps"]:
            return json.dumps({"items": [{"metadata": {"namespace": "default"}, "data": {"ca.crt": world.authority}}]})
        case ["get", "secrets"]:
            return json.dumps({"items": []})
        case ["get", "replicasets,statefulsets,daemonsets"] | ["delete", "pods"]:
            return ""
        case ["get", name] if name in world.config_maps:
            return json.dumps(world.config_maps[name]) if world.config_maps[name] else ""
        case ["patch", name] if name in world.config_maps:
            merge_patch(world.config_maps[name], json.loads(input))
        case ["delete", name] if name in world.config_maps:
            world.config_maps[name] = {}
        case ["apply"] if '"rotation"' in input:
            record = json.loads(input) | {"metadata": {"creationTimestamp": "now"}}
            world.config_maps["configmap/slipway-ca-rotation"] = record
        case _:
            return usual(arguments, input)
    return None


def teach(world, *names):
    """`world.steps` then lists what the nodes have done, such as `trust cp-1`."""
    first = Keys.generate(1, {})
    world.authority, world.steps, world.handed_out = first.authority, [], set()
    world.signing = first
    world.config_maps = {
        "configmap/slipway-ca-rotation": {},
        "configmap/extension-apiserver-authentication": {},
        "configmap/cluster-info": {"metadata": {}, "data": {"kubeconfig": "certificate-authority-data: old\n"}},
    }
    for host in map(world.__getitem__, names):
        _teach_host(host, first)


def _teach_host(host, first):
    observe = host.do_observe
    host.trusted, host.next_keys = first.authority, {}
    host.do_observe = lambda **values: f"{observe(**values)}\nauthority={_encoded(host.trusted)}"
    host.do_rotate_control_plane = functools.partial(_rotate_control_plane, host)
    host.do_rotate_kubelet = functools.partial(_rotate_kubelet, host)
    host.do_kubectl = functools.partial(_kubectl, host, host.do_kubectl)
    host.do_read_pki = lambda: host.world.signing.packed()
    host.do_read_next_keys = lambda: "\n".join(f"{name}={_encoded(text)}" for name, text in host.next_keys.items())
    host.do_forget_next_keys = lambda: setattr(host, "next_keys", {})
    host.do_replace_authority = lambda authority: setattr(host, "trusted", authority)
    host.do_bootstrap_kubelet = lambda discovery: None
