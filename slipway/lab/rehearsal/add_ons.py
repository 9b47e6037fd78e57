"""Fitting a file's add-ons to a new cluster in the lab, and to what this computer may download."""

from typing import Any

from slipway.lab.core import upstream
from slipway.lab.fakes import metallb
from slipway.lab.rehearsal import applications, ipv6
from slipway.lab.rehearsal.config import RehearsalConfig
from slipway.settings.calico import Calico
from slipway.settings.cilium import Cilium
from slipway.settings.cilium import values as cilium_values
from slipway.settings.cluster import Cluster
from slipway.settings.core.base import ENCRYPTED, dotted
from slipway.settings.helm import Chart
from slipway.settings.helm import values as helm_values
from slipway.settings.lab.facts import ETCD_TAG
from slipway.settings.load_balancer import LoadBalancer, release_of
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.stack import Settings

_OFFLINE = "SLIPWAY_OFFLINE forbids downloading"
_API_ADDRESS = ("k8sServiceHost", "k8sServicePort")


def adapt(rehearsal: RehearsalConfig, settings: Settings, *, run_scripts: bool) -> None:
    applications.adapt(rehearsal, settings)
    if settings.cluster:
        _own_add_ons(rehearsal, settings.cluster)
    for path, chart in rehearsal.charts.items():
        # No generated value is an argument, and its neighbours may make no sense without it.
        if ENCRYPTED in chart.get("helmArgs", ()):
            del chart["helmArgs"]
            rehearsal.not_run.append(f"{dotted(path)}.helmArgs: one of them is encrypted")
    if calico := settings.calico:
        installed = _attached(rehearsal, settings, calico) if calico.attach else calico
        if _obtainable(installed) and (not installed.crd_chart or _obtainable(installed.crd_chart)):
            _calico(rehearsal)
        else:
            _do_without(rehearsal, settings, "calico")
    elif cilium := settings.cilium:
        if _obtainable(cilium):
            _cilium(rehearsal, settings, cilium, run_scripts)
        else:
            _do_without(rehearsal, settings, "cilium")
    elif settings.network == "none" and (settings.load_balancer or rehearsal.on_cloud):
        _route(rehearsal, "the cluster's own pod network")
    if settings.load_balancer and upstream.offline():
        _load_balancer_offline(rehearsal, settings, settings.load_balancer)
    for path, chart in rehearsal.charts.items():
        if chart.pop("password", None):
            chart.pop("username", None)
            rehearsal.changed.append(
                f"the chart of {dotted(path)} is fetched without a login, whose password is a secret"
            )


def _own_add_ons(rehearsal: RehearsalConfig, cluster: Cluster) -> None:
    """Leaves out the cluster's own add-ons whose images the lab cannot get."""
    wanted = {
        ("networkPolicy",): cluster.network_policy if cluster.network_policy.mode == "enforce" else None,
        ("dns", "nodeCache"): cluster.dns.node_cache,
        ("metricsServer",): cluster.metrics_server,
        ("localStorage",): cluster.local_storage,
    }
    for path, add_on in wanted.items():
        if not add_on or rehearsal.has_images(add_on.image):
            continue
        if not upstream.offline():
            rehearsal.pulls_images = True
            continue
        rehearsal.take("cluster", *path)
        rehearsal.not_run.append(f"cluster.{dotted(path)}: {_OFFLINE} its image")
    if rehearsal.get("cluster", "dns", "upstreams") or rehearsal.get("cluster", "dns", "stubDomains"):
        rehearsal.not_run.append("queries to the servers of cluster.dns: lab machines do not reach them")


def _obtainable(chart: Chart) -> bool:
    source = chart.source
    return source.local or upstream.may_fetch(source.repository or source.chart)


def _route(rehearsal: RehearsalConfig, instead_of: str) -> None:
    """Substitutes the routed network for the pod network, or a bridge on a cloud, whose machines cannot route it."""
    rehearsal.lends_pod_network = rehearsal.on_cloud
    rehearsal.sections["cluster"]["network"] = "none" if rehearsal.lends_pod_network else "routed"
    rehearsal.take("cluster", "kubeProxy")
    rehearsal.fakes.append(
        f"{'a bridge on each machine' if rehearsal.lends_pod_network else 'the routed network'} for {instead_of}"
    )


def _do_without(rehearsal: RehearsalConfig, settings: Settings, section: str) -> None:
    rehearsal.take(section)
    _route(rehearsal, section.title())
    rehearsal.not_run.append(f"all of `{section}`: {_OFFLINE} its chart")
    if load_balancer_resolved.speaker_of(settings) == section:
        _let_metallb_speak(rehearsal, settings, section)


def _let_metallb_speak(rehearsal: RehearsalConfig, settings: Settings, instead_of: str) -> None:
    bgp = settings.has_routers and load_balancer_resolved.mode_of(settings) != "layer2"
    rehearsal.sections["loadBalancer"] |= {"speaker": "metallb", "mode": "bgp" if bgp else "layer2"}
    rehearsal.fakes.append(f"MetalLB's speaker for the announcements of {instead_of}")


def _attached(rehearsal: RehearsalConfig, settings: Settings, calico: Calico) -> Calico:
    """Makes the operator install Calico, since a new cluster has none to attach to."""
    for key in ("attach", "apiVersion", "namespace", "birdTemplate", "birdTemplateSha256"):
        rehearsal.take("calico", key)
    if (release_of(calico.version) or (3, 28)) < (3, 28):
        rehearsal.take("calico", "version")
    installed = Calico.model_validate(rehearsal.sections["calico"])
    if not _obtainable(installed):
        return installed
    rehearsal.fakes.append(f"Calico {installed.source.version}, installed by its operator, for the existing Calico")
    if calico.version and calico.version != installed.source.version:
        rehearsal.versions.append(f"Calico {installed.source.version}, not {calico.version}")
    if load_balancer_resolved.speaker_of(settings) == "calico" and not settings.has_routers:
        _let_metallb_speak(rehearsal, settings, "calico")
    elif load_balancer_resolved.mode_of(settings) == "loopback":
        rehearsal.sections["loadBalancer"] |= {"speaker": "calico", "mode": "bgp"}
        rehearsal.not_run.append("the `loopback` mode, which needs a Calico from manifests: `bgp` took its place")
    return installed


def _calico(rehearsal: RehearsalConfig) -> None:
    for name, options in (rehearsal.get("calico", "bgp", "peers") or {}).items():
        for key in ("passwordSecret", "filters", "reachableBy"):
            if options.pop(key, None):
                rehearsal.not_run.append(f"calico.bgp.peers.{name}.{key}: what it names is not in the lab")


def _cilium(rehearsal: RehearsalConfig, settings: Settings, cilium: Cilium, run_scripts: bool) -> None:
    section = rehearsal.sections["cilium"]
    for key in () if run_scripts else ("preInstallScript", "postInstallScript"):
        if section.pop(key, None):
            rehearsal.not_run.append(
                f"cilium.{key}: it could reach anything from this computer; --run-scripts allows it"
            )
    if rehearsal.take("cilium", "encryption", "key"):
        rehearsal.fakes.append("a generated key for cilium.encryption.key")

    # These name the real API. Left empty, they become the lab's.
    rehearsal.take("cilium", "kubeProxy", "apiEndpoint")
    rehearsal.take("cilium", "kubeProxy", "namespace")
    if not settings.lab:
        _blank_api_address(section, cilium)

    if cilium.wait_for_control_planes and settings.kubeconfig:
        count = max(len(settings.control_planes), 1)
        section["waitForControlPlanes"] = {"count": count}
        rehearsal.changed.append(f"cilium.waitForControlPlanes waits for the lab's {count}")
    if cilium.etcd and rehearsal.take("cilium", "etcd", "storageClass"):
        rehearsal.take("cilium", "etcd", "size")
        rehearsal.fakes.append("folders on the nodes for the volumes of cilium.etcd.storageClass")
    if cilium.etcd and upstream.offline() and not rehearsal.has_images(cilium.etcd.image):
        section["etcd"]["image"] = f"registry.k8s.io/etcd:{ETCD_TAG}"
        rehearsal.versions.append(f"the lab's etcd {ETCD_TAG} for Cilium, not {cilium.etcd.image}")
    if (crd := cilium.service_monitor_crd) and not crd.file and not upstream.may_fetch(crd.location):
        rehearsal.take("cilium", "serviceMonitorCrd")
        rehearsal.not_run.append(f"cilium.serviceMonitorCrd: {_OFFLINE} it")


def _blank_api_address(section: dict[str, Any], cilium: Cilium) -> None:
    cilium = cilium.model_copy(update={"helm_args": section.get("helmArgs", [])})
    values = helm_values.user_values(cilium, cilium_values.variables(cilium))
    if values.get("k8sServiceHost") == "auto" or not any(map(values.get, _API_ADDRESS)):
        return
    section.setdefault("values", {}).update(dict.fromkeys(_API_ADDRESS, ""))
    if section.get("helmArgs"):
        # Arguments win over `values`, and the last --set-literal wins over all other arguments.
        section["helmArgs"] += [f"--set-literal {key}=" for key in _API_ADDRESS]


def _load_balancer_offline(rehearsal: RehearsalConfig, settings: Settings, balancer: LoadBalancer) -> None:
    speaker = load_balancer_resolved.speaker_of(settings)
    if speaker == "kube-vip":
        if rehearsal.has_images(balancer.kube_vip.image, balancer.kube_vip.cloud_provider_image):
            return
        rehearsal.take("loadBalancer", "kubeVip")
        rehearsal.not_run.append(f"kube-vip: {_OFFLINE} its images")
        _let_metallb_speak(rehearsal, settings, "kube-vip")
    if (speaker == "cilium" and "cilium" in rehearsal.sections) or _obtainable(balancer.metallb):
        return
    own = rehearsal.get("loadBalancer", "metallb") or {}
    rehearsal.sections["loadBalancer"]["metallb"] = {
        **{key: own[key] for key in ("releaseName", "namespace", "timeout") if key in own},
        "chart": str(metallb.CHART),
        "values": {"labImages": metallb.image_names()},
    }
    rehearsal.builds_metallb = True
    rehearsal.fakes.append("the lab's own chart and images for MetalLB's, with the real controller and speaker")
    if own.keys() & {"values", "valuesFile", "overrideFile", "helmArgs"}:
        rehearsal.not_run.append("the values of loadBalancer.metallb, which are for the real chart")
    if (wanted := balancer.metallb.source.version) != metallb.version():
        rehearsal.versions.append(f"MetalLB {metallb.version()}, not {wanted or balancer.metallb.source.chart}")
    if balancer.ipv6_pools and load_balancer_resolved.mode_of(settings) == "bgp":
        ipv6.without_frr(rehearsal)
