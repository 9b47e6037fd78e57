"""Installs the local proxy on nodes that have joined, and moves a cluster with one control plane to it."""

import json

from slipway.contract.kubeadm import ClusterSpec, ClusterState, NodeSpec
from slipway.host.facts import HostFacts
from slipway.host.files import local_proxy as files
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import hosts
from slipway.provider.kubeadm.decide import object_drift, plan
from slipway.provider.kubeadm.local_proxy import decide
from slipway.provider.runtime.handler import Operation, gather_all
from slipway.settings.cluster.local_proxy import ENDPOINT

_CLUSTER_INFO = ("configmap/cluster-info", "--namespace=kube-public")


async def reconcile(remote: Remote, spec: NodeSpec, facts: HostFacts) -> None:
    """Brings a member's proxy up to date. It comes before the node's other steps, which need the API."""
    await hosts.install(remote, *files.file_sets(spec.api_servers))
    if facts.marker.place != (place := plan.place(spec.role, spec.private_address, ENDPOINT)):
        await remote.run("use-local-proxy", endpoint=ENDPOINT, place=place)


async def introduce(op: Operation, spec: ClusterSpec, state: ClusterState) -> ClusterState:
    """Starts a proxy on every member, before kube-proxy and joining nodes are sent to it.

    Each kubelet follows in its Node's update.
    """
    await op.step("starting a local proxy on each node")
    api = await apis.find(op, spec.cluster_id, spec.control_planes)
    nodes = await api.nodes()
    decide.check_all_are_listed(nodes, {*spec.roster, *op.session.former_roster})
    servers = files.servers_at((each.private_address for each in spec.control_planes.values()), spec.settings)

    async def start(remote: Remote) -> None:
        if (await hosts.observe(remote, wait=True)).has_credentials:
            await hosts.install(remote, *files.file_sets(servers))
            await remote.run("use-local-proxy", endpoint=ENDPOINT, place="")

    await gather_all(*(start(op.remote(name, spec.roster[name])) for name in nodes.keys() & spec.roster.keys()))
    # kubeadm gives a joining kubelet the server that this names. Without a digest, it is recorded anew.
    text = await api.kubectl("get", *_CLUSTER_INFO, "--output=jsonpath={.data.kubeconfig}")
    patch = {
        "metadata": {"annotations": {object_drift.DIGEST: None}},
        "data": {"kubeconfig": text.replace(f"https://{state.endpoint}", f"https://{ENDPOINT}")},
    }
    flags = ("--field-manager=kubeadm", "--type=merge", "--patch-file=/dev/stdin")
    await api.kubectl("patch", *_CLUSTER_INFO, *flags, stdin=json.dumps(patch))
    return state.model_copy(update={"endpoint": ENDPOINT})
