"""Lets MetalLB's speaker hand its routes to the Calico on its own node: a template, a patch, pools and a peer."""

import functools
import hashlib
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pulumi
import pulumi_kubernetes as k8s

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.downloads import download
from slipway.components.network import provider
from slipway.components.network.calico import objects
from slipway.components.network.calico.bgp import CalicoBgpPeers
from slipway.components.network.calico.release import CalicoRelease
from slipway.components.network.peering import AddressPool
from slipway.settings.calico import Calico, bird_template
from slipway.settings.core.scalars import seconds
from slipway.settings.load_balancer import LOOPBACK_ADDRESS, LOOPBACK_ASN, release_of
from slipway.settings.load_balancer.addresses import networks
from slipway.text import decode, read_text

_FILE = "bird.cfg.template"


class CalicoLoopback(pulumi.ComponentResource):
    """Lets each MetalLB speaker pass its routes to the Calico on the same node, over the loopback interface.

    It works only for a Calico that was installed from manifests. The BGPPeer is created last and deleted first, so that
    BIRD never connects to itself.

    Args:
        name: The Pulumi name of the component.
        cluster: The cluster that runs Calico.
        calico: The Calico installation, whose settings must have `attach: manifest`.
        pools: The pools of LoadBalancer addresses whose routes Calico passes on, by name.
        after: Further resources to wait for. List the CalicoBgpPeers of the same `pools` here, so that each node
            passes on only its own speaker's routes, as a Service with `externalTrafficPolicy: Local` needs.
        opts: Pulumi's resource options.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: ClusterHandle,
        calico: CalicoRelease,
        pools: Mapping[str, AddressPool],
        after: Sequence[pulumi.Resource] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:CalicoLoopback", name, None, opts)
        self._name, self._cluster, self._calico = name, cluster, calico.settings
        if self._calico.attach != "manifest":
            raise pulumi.RunError(f"{name}: Calico's operator would undo the patch; this needs `attach: manifest`")
        after = [*calico.ready, *after]
        patch = self._mount(_template(self._calico), after)
        # Once the routers' filter accepts MetalLB's routes, the other nodes need not hear of them, and must not.
        exported = not any(isinstance(each, CalicoBgpPeers) and each.passes_on_pools for each in after)
        disabled = []
        for key, pool in sorted(pools.items()):
            cidrs = [
                cidr for block in pool.addresses for cidr in (networks(block) if isinstance(block, str) else [block])
            ]
            for index, cidr in enumerate(cidrs):
                spec = pulumi.Output.from_input(cidr).apply(functools.partial(objects.disabled_pool, exported=exported))
                # Calico lets no pool change its network, or overlap another.
                replacing = {"replace_on_changes": ["spec.cidr", "spec.blockSize"], "delete_before_replace": True}
                pool_name = f"metallb-{key}.{index + 1}" if index else f"metallb-{key}"
                disabled.append(self._object("IPPool", pool_name, spec, after, **replacing))
        self._object("BGPPeer", "metallb", {"peerIP": LOOPBACK_ADDRESS, "asNumber": LOOPBACK_ASN}, [patch, *disabled])
        self.register_outputs({})

    def _object(
        self, kind: str, name: str, spec: Any, after: Sequence[pulumi.Resource], **more: Any
    ) -> pulumi.Resource:
        return objects.declare(
            self._name, self._calico, kind, name, spec, provider.options(self._cluster, self, after, **more)
        )

    def _mount(self, template: str, after: Sequence[pulumi.Resource]) -> pulumi.Resource:
        """Mounts the BIRD template into calico-node.

        A file mounted by `subPath` never changes. The ConfigMap's name follows its text, which restarts the pods.
        """
        namespace = self._calico.node_namespace
        name = f"calico-metallb-bird-{hashlib.sha256(template.encode()).hexdigest()[:10]}"
        running = k8s.apps.v1.DaemonSet.get(
            f"{self._name}-calico-node", f"{namespace}/calico-node", opts=provider.options(self._cluster, self, after)
        )
        config = k8s.core.v1.ConfigMap(
            self._name,
            metadata={"name": name, "namespace": namespace},
            data={_FILE: template},
            opts=provider.options(self._cluster, self, after),
        )
        pod: Any = running.spec.apply(lambda spec: _patch(spec, name, self._calico.version))
        deadline = pulumi.CustomTimeouts(**dict.fromkeys(("create", "update"), f"{seconds(self._calico.timeout)}s"))
        return k8s.apps.v1.DaemonSetPatch(
            self._name,
            metadata={"name": "calico-node", "namespace": namespace},
            spec={"template": {"spec": pod}},
            opts=provider.options(self._cluster, self, [config], custom_timeouts=deadline),
        )


def _patch(spec: Any, config_map: str, version: str | None) -> dict[str, Any]:
    """Returns the patch for calico-node's pod.

    The plugin compares a patch's lists with the live ones by position, and would see a change in every preview.

    So each list names the entries that stand before ours. Their other fields stay their owner's alone.
    """
    pod = spec["template"]["spec"]
    container = next((each for each in pod["containers"] if each["name"] == "calico-node"), None)
    if container is None:
        raise pulumi.RunError("The DaemonSet calico-node has no container of that name; use `loadBalancer.mode: bgp`.")
    _check_version(container["image"], version)

    def placed(ours: dict[str, Any], live: Any) -> list[dict[str, Any]]:
        before = itertools.takewhile(lambda each: each["name"] != ours["name"], live or [])
        keys = [{"name": each["name"], "mountPath": each.get("mount_path")} for each in before]
        return [*({key: value for key, value in each.items() if value} for each in keys), ours]

    mount = {"name": "bird-template", "mountPath": f"/etc/calico/confd/templates/{_FILE}", "subPath": _FILE}
    mounts = placed(mount, container.get("volume_mounts"))
    return {
        "containers": placed({"name": "calico-node", "volumeMounts": mounts}, pod["containers"]),
        "volumes": placed({"name": "bird-template", "configMap": {"name": config_map}}, pod.get("volumes")),
    }


def _check_version(image: str, version: str | None) -> None:
    """Refuses a BIRD template of another Calico version, which could stop BGP on every node."""
    tag = re.search(r":(v\d+\.\d+\.\d+)", image)
    if tag and version and release_of(tag[1]) != release_of(version):
        raise pulumi.RunError(
            f"calico.version is {version}, but calico-node runs {tag[1]}, whose BIRD template differs; "
            f"set `version: {tag[1]}`, and give that version's `birdTemplate` if you give one."
        )


def _template(calico: Calico) -> str:
    place = bird_template.location(calico)
    if place is None:
        raise pulumi.RunError("The `loopback` mode needs `calico.version` or `calico.birdTemplate`.")
    try:
        if bird_template.is_url(place):
            stock = decode(download(place, bird_template.checksum(calico), "calico.birdTemplateSha256"))
        else:
            stock = read_text(place)
    except ValueError as error:
        raise pulumi.RunError(
            f"Cannot read Calico's BIRD template: {error}. Or copy /etc/calico/confd/templates/{_FILE} "
            "out of an unpatched calico-node pod, and name the file in `calico.birdTemplate`."
        ) from None
    try:
        return bird_template.adapt(stock)
    except ValueError as error:
        raise pulumi.RunError(f"calico.birdTemplate: {place} {error}") from None
