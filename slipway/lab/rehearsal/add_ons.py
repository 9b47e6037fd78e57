"""Fitting a file's add-ons to a new cluster in the lab, and to what this computer may download."""

from typing import Any

from slipway.lab import metallb, upstream
from slipway.lab.facts import ETCD_TAG
from slipway.lab.rehearsal import applications, ipv6
from slipway.lab.rehearsal.draft import Draft
from slipway.settings import charts_values, cilium_values, load_balancer_roles
from slipway.settings.base import dotted
from slipway.settings.calico import Calico
from slipway.settings.charts import Chart
from slipway.settings.cilium import Cilium
from slipway.settings.load_balancer import LoadBalancer, release_of
from slipway.settings.stack import Settings
from slipway.settings.stackfile import ENCRYPTED

_OFFLINE = "SLIPWAY_OFFLINE forbids downloading"
_API_ADDRESS = ("k8sServiceHost", "k8sServicePort")


def adapt(draft: Draft, settings: Settings, *, run_scripts: bool) -> None:
    applications.adapt(draft, settings)
    for path, chart in draft.charts.items():
        # No generated value is an argument, and its neighbours may make no sense without it.
        if ENCRYPTED in chart.get("helmArgs", ()):
            del chart["helmArgs"]
            draft.not_run.append(f"{dotted(path)}.helmArgs: one of them is encrypted")
    if calico := settings.calico:
        installed = _attached(draft, settings, calico) if calico.attach else calico
        if _obtainable(installed) and (not installed.crd_chart or _obtainable(installed.crd_chart)):
            _calico(draft)
        else:
            _do_without(draft, settings, "calico")
    elif cilium := settings.cilium:
        if _obtainable(cilium):
            _cilium(draft, settings, cilium, run_scripts)
        else:
            _do_without(draft, settings, "cilium")
    elif settings.network == "none" and (settings.load_balancer or draft.on_cloud):
        _route(draft, "the cluster's own pod network")
    if settings.load_balancer and upstream.offline():
        _load_balancer_offline(draft, settings, settings.load_balancer)
    for path, chart in draft.charts.items():
        if chart.pop("password", None):
            chart.pop("username", None)
            draft.changed.append(f"the chart of {dotted(path)} is fetched without a login, whose password is a secret")


def _obtainable(chart: Chart) -> bool:
    source = chart.source
    return source.local or upstream.may_fetch(source.repository or source.chart)


def _route(draft: Draft, instead_of: str) -> None:
    """A cloud's machines refuse the routed network."""
    draft.lends_pod_network = draft.on_cloud
    draft.sections["cluster"]["network"] = "none" if draft.lends_pod_network else "routed"
    draft.take("cluster", "kubeProxy")
    draft.stand_ins.append(
        f"{'a bridge on each machine' if draft.lends_pod_network else 'the routed network'} for {instead_of}"
    )


def _do_without(draft: Draft, settings: Settings, section: str) -> None:
    draft.take(section)
    _route(draft, section.title())
    draft.not_run.append(f"all of `{section}`: {_OFFLINE} its chart")
    if load_balancer_roles.speaker_of(settings) == section:
        _let_metallb_speak(draft, settings, section)


def _let_metallb_speak(draft: Draft, settings: Settings, instead_of: str) -> None:
    bgp = settings.has_routers and load_balancer_roles.mode_of(settings) != "layer2"
    draft.sections["loadBalancer"] |= {"speaker": "metallb", "mode": "bgp" if bgp else "layer2"}
    draft.stand_ins.append(f"MetalLB's speaker for the announcements of {instead_of}")


def _attached(draft: Draft, settings: Settings, calico: Calico) -> Calico:
    """A new cluster has no Calico to attach to, so the operator installs one."""
    for key in ("attach", "apiVersion", "namespace", "birdTemplate"):
        draft.take("calico", key)
    if (release_of(calico.version) or (3, 28)) < (3, 28):
        draft.take("calico", "version")
    installed = Calico.model_validate(draft.sections["calico"])
    if not _obtainable(installed):
        return installed
    draft.stand_ins.append(f"Calico {installed.source.version}, installed by its operator, for the existing Calico")
    if calico.version and calico.version != installed.source.version:
        draft.versions.append(f"Calico {installed.source.version}, not {calico.version}")
    if load_balancer_roles.speaker_of(settings) == "calico" and not settings.has_routers:
        _let_metallb_speak(draft, settings, "calico")
    elif load_balancer_roles.mode_of(settings) == "loopback":
        draft.sections["loadBalancer"] |= {"speaker": "calico", "mode": "bgp"}
        draft.not_run.append("the `loopback` mode, which needs a Calico from manifests: `bgp` took its place")
    return installed


def _calico(draft: Draft) -> None:
    for name, options in (draft.get("calico", "bgp", "peers") or {}).items():
        for key in ("passwordSecret", "filters", "reachableBy"):
            if options.pop(key, None):
                draft.not_run.append(f"calico.bgp.peers.{name}.{key}: what it names is not in the lab")


def _cilium(draft: Draft, settings: Settings, cilium: Cilium, run_scripts: bool) -> None:
    section = draft.sections["cilium"]
    for key in () if run_scripts else ("preInstallScript", "postInstallScript"):
        if section.pop(key, None):
            draft.not_run.append(f"cilium.{key}: it could reach anything from this computer; --run-scripts allows it")
    if draft.take("cilium", "encryption", "key"):
        draft.stand_ins.append("a generated key for cilium.encryption.key")

    # These name the real API. Left empty, they become the lab's.
    draft.take("cilium", "kubeProxy", "apiEndpoint")
    draft.take("cilium", "kubeProxy", "namespace")
    if not settings.lab:
        _blank_api_address(section, cilium)

    if cilium.wait_for_control_planes and settings.kubeconfig:
        count = max(len(settings.control_planes), 1)
        section["waitForControlPlanes"] = {"count": count}
        draft.changed.append(f"cilium.waitForControlPlanes waits for the lab's {count}")
    if cilium.etcd and draft.take("cilium", "etcd", "storageClass"):
        draft.take("cilium", "etcd", "size")
        draft.stand_ins.append("folders on the nodes for the volumes of cilium.etcd.storageClass")
    if cilium.etcd and upstream.offline():
        section["etcd"]["image"] = f"registry.k8s.io/etcd:{ETCD_TAG}"
        draft.versions.append(f"the lab's etcd {ETCD_TAG} for Cilium, not {cilium.etcd.image}")
    if (crd := cilium.service_monitor_crd) and not crd.file and not upstream.may_fetch(crd.location):
        draft.take("cilium", "serviceMonitorCrd")
        draft.not_run.append(f"cilium.serviceMonitorCrd: {_OFFLINE} it")


def _blank_api_address(section: dict[str, Any], cilium: Cilium) -> None:
    cilium = cilium.model_copy(update={"helm_args": section.get("helmArgs", [])})
    values = charts_values.user_values(cilium, cilium_values.variables(cilium))
    if values.get("k8sServiceHost") == "auto" or not any(map(values.get, _API_ADDRESS)):
        return
    section.setdefault("values", {}).update(dict.fromkeys(_API_ADDRESS, ""))
    if section.get("helmArgs"):
        # Arguments win over `values`, and the last --set-literal wins over all other arguments.
        section["helmArgs"] += [f"--set-literal {key}=" for key in _API_ADDRESS]


def _load_balancer_offline(draft: Draft, settings: Settings, balancer: LoadBalancer) -> None:
    speaker = load_balancer_roles.speaker_of(settings)
    if speaker == "kube-vip":
        draft.take("loadBalancer", "kubeVip")
        draft.not_run.append(f"kube-vip: {_OFFLINE} its images")
        _let_metallb_speak(draft, settings, "kube-vip")
    if (speaker == "cilium" and "cilium" in draft.sections) or _obtainable(balancer.metallb):
        return
    own = draft.get("loadBalancer", "metallb") or {}
    draft.sections["loadBalancer"]["metallb"] = {
        **{key: own[key] for key in ("releaseName", "namespace", "timeout") if key in own},
        "chart": str(metallb.CHART),
        "values": {"labImages": metallb.image_names()},
    }
    draft.builds_metallb = True
    draft.stand_ins.append("the lab's own chart and images for MetalLB's, with the real controller and speaker")
    if own.keys() & {"values", "valuesFile", "overrideFile", "helmArgs"}:
        draft.not_run.append("the values of loadBalancer.metallb, which are for the real chart")
    if (wanted := balancer.metallb.source.version) != metallb.version():
        draft.versions.append(f"MetalLB {metallb.version()}, not {wanted or balancer.metallb.source.chart}")
    if balancer.ipv6_pools and load_balancer_roles.mode_of(settings) == "bgp":
        ipv6.without_frr(draft)
