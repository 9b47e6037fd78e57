"""The ClusterDns resource: CoreDNS's replicas, servers and disruption budget, and the node-local cache.

kubeadm keeps the replicas and an edited Corefile when it upgrades CoreDNS, and knows nothing of the other objects.
"""

import json

from slipway.contract.add_ons import ClusterDnsSpec, ClusterDnsState
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.act import dns as placement
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.add_ons import base, corefile, manifests, node_cache
from slipway.provider.kubeadm.add_ons.base import Live
from slipway.provider.kubeadm.add_ons.manifests import SYSTEM, Object
from slipway.provider.kubeadm.decide.drift import UNFINISHED_UPDATE
from slipway.provider.runtime.handler import Operation
from slipway.settings.cluster.add_ons import Dns

_LABELS = {"k8s-app": "kube-dns"}
_KUBEADMS_REPLICAS = 2
_CONFIG_MAP = manifests.new("v1", "ConfigMap", "coredns", SYSTEM)
_DEPLOYMENT = manifests.new("apps/v1", "Deployment", "coredns", SYSTEM, metadata={"labels": _LABELS})
_BUDGET = manifests.new(
    "policy/v1",
    "PodDisruptionBudget",
    "slipway-coredns",
    SYSTEM,
    spec={"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": {"matchLabels": _LABELS}},
)


def _servers(settings: Dns) -> dict[str, list[str]]:
    return settings.stub_domains | ({corefile.ROOT: settings.upstreams} if settings.upstreams else {})


def _selects_dns(budget: Object) -> bool:
    if (selector := budget["spec"].get("selector")) is None:
        return False
    terms = [
        {"key": key, "operator": "In", "values": [value]} for key, value in selector.get("matchLabels", {}).items()
    ]
    return all(
        (term["key"] in _LABELS and _LABELS[term["key"]] in (term.get("values") or _LABELS.values()))
        == (term["operator"] in ("In", "Exists"))
        for term in (*terms, *selector.get("matchExpressions", ()))
    )


async def _patches(api: Api, settings: Dns, state: ClusterDnsState) -> dict[str, Object]:
    """Returns what must change in kubeadm's objects, by their kind."""
    servers, replicas = _servers(settings), settings.replicas or (_KUBEADMS_REPLICAS if state.scaled else None)
    if not (servers or state.zones or replicas):
        return {}
    live = {each["kind"]: each for each in (await base.look_up(api, [_CONFIG_MAP, _DEPLOYMENT])).values()}
    if len(live) < 2:
        if servers or settings.replicas:
            remedy = "Run `pulumi up --refresh`. If the cluster has another DNS server, remove cluster.dns."
            raise SlipwayError("the Deployment or the ConfigMap coredns is missing", remedy)
        return {}
    patches: dict[str, Object] = {}
    text = live["ConfigMap"].get("data", {}).get("Corefile", "")
    if (new := corefile.edited(text, servers, state.zones)) != text:
        patches["ConfigMap"] = {"data": {"Corefile": new}}
    if replicas not in (None, live["Deployment"]["spec"]["replicas"]):
        patches["Deployment"] = {"spec": {"replicas": replicas}}
    return patches


async def _configure(api: Api, settings: Dns, state: ClusterDnsState) -> bool:
    """Returns whether anything changed."""
    patches, where = await _patches(api, settings, state), (f"--namespace={SYSTEM}", base.FIELD_MANAGER)
    for kind, patch in patches.items():
        how = ("--type=merge", "--patch-file=/dev/stdin")
        await api.kubectl("patch", f"{kind.lower()}/coredns", *where, *how, stdin=json.dumps(patch))
    # Running pods would take two minutes to notice, and would keep quiet about a Corefile that they cannot load.
    if "ConfigMap" in patches:
        await api.kubectl("rollout", "restart", "deployment/coredns", *where)
    return bool(patches)


class ClusterDns(base.AddOn[ClusterDnsSpec, ClusterDnsState]):
    spec, state = ClusterDnsSpec, ClusterDnsState
    title, setting, watched = "the cluster's DNS", "cluster.dns.nodeCache", ("settings", "budget", "cacheAddresses")

    def objects(self, spec: ClusterDnsSpec) -> list[Object]:
        cache = spec.settings.node_cache
        return [_BUDGET, *node_cache.objects(cache.image if cache else "", spec.cache_addresses)]

    async def wanted(self, api: Api, spec: ClusterDnsSpec, live: Live) -> list[Object]:
        budget, *cache = self.objects(spec)
        budgets = await base.items(api, "poddisruptionbudgets", f"--namespace={SYSTEM}") if spec.budget else []
        # The API server refuses to evict a pod that has two budgets.
        has_other = any(_selects_dns(each) and not manifests.is_ours(each) for each in budgets)
        return ([budget] if spec.budget and not has_other else []) + (cache if spec.settings.node_cache else [])

    async def finish(
        self, op: Operation, api: Api, spec: ClusterDnsSpec, state: ClusterDnsState, applied: list[Object]
    ) -> None:
        if (await _configure(api, spec.settings, state) or state.drift == UNFINISHED_UPDATE) and spec.waits:
            await base.await_pods(op, api, _DEPLOYMENT)
        await placement.spread(api, wait=60 if spec.waits else 0)
        await super().finish(op, api, spec, state, applied)

    async def differences(self, api: Api, spec: ClusterDnsSpec, state: ClusterDnsState) -> list[str]:
        try:
            own = [f"the {kind} coredns differs from cluster.dns" for kind in await _patches(api, spec.settings, state)]
        except SlipwayError as error:
            own = [error.cause]
        return await super().differences(api, spec, state) + own

    def after(self, spec: ClusterDnsSpec, earlier: ClusterDnsState | None = None) -> ClusterDnsState:
        return ClusterDnsState(
            drift=super().after(spec, earlier).drift,
            zones=sorted({*_servers(spec.settings), *(earlier.zones if earlier else ())}),
            scaled=bool(spec.settings.replicas or (earlier and earlier.scaled)),
        )

    async def removed(self, op: Operation, api: Api, spec: ClusterDnsSpec, state: ClusterDnsState) -> None:
        await _configure(api, Dns(), state)
