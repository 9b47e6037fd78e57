"""The files that Slipway puts on hosts, grouped by the systemd unit that reads them."""

import hashlib
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import urlsplit

from slipway.contract.kubeadm import Ipv6Protocol, NodeSpec, Routing, Uplink
from slipway.host import inventory, shell
from slipway.host.facts import Interface
from slipway.host.files import api_files
from slipway.rendering import render
from slipway.settings.backup import S3
from slipway.settings.cluster import Cluster, Proxy, hardening
from slipway.settings.core.scalars import seconds
from slipway.settings.hosts import Kubelet

_UNITS = "/etc/systemd/system"
_BIN = "/opt/slipway/bin"
_KUBELET_DROP_INS = "/etc/slipway/kubelet.d"


@dataclass(frozen=True)
class File:
    path: str
    content: str
    mode: str = "644"


@dataclass(frozen=True)
class FileSet:
    """Files that are written together, and the systemd unit to notify when one of them changes."""

    scope: inventory.Scope
    files: list[File]
    unit: str = ""
    verb: Literal["restart", "reload-or-restart", "enable"] = "restart"
    prune: str = ""

    def __post_init__(self) -> None:
        for file in self.files:
            entry = inventory.entry_of(file.path)
            # containerd's configuration may import a file from anywhere, and Slipway's keys are merged into that too.
            if (entry and entry.scope) != self.scope and self.unit != "containerd":
                raise LookupError(f"the inventory lacks {file.path}, with the scope {self.scope}")

    def without(self, kept: str) -> "FileSet":
        """Returns the set without the files that an adopted host keeps. `kept` comes from the host marker."""
        return replace(self, files=[file for file in self.files if file.path not in kept.split()])

    @property
    def values(self) -> dict[str, shell.Value]:
        return {
            "scope": self.scope,
            "unit": self.unit,
            "verb": self.verb,
            "prune": self.prune,
            "paths": [file.path for file in self.files],
            "modes": [file.mode for file in self.files],
            "contents": [file.content for file in self.files],
        }


def _program(script: str, folder: str = _BIN, **values: shell.Value) -> File:
    """Most programs are the same on every host, so hundreds of hosts share one copy of the text."""
    return File(f"{folder}/{script}", sys.intern(shell.compose(script, values)), "700")


def _with_port(url: str) -> str:
    """Adds the scheme's default port to a proxy URL.

    Without one, curl would try a proxy at port 1080, and everything else at the scheme's.
    """
    parts = urlsplit(url)
    if re.search(r":\d+$", parts.netloc):
        return url
    return parts._replace(netloc=f"{parts.netloc}:{443 if parts.scheme == 'https' else 80}").geturl()


def proxy_values(proxy: Proxy) -> dict[str, str]:
    http, https = (_with_port(url.get_secret_value()) if url else "" for url in (proxy.http, proxy.https))
    bypass = ",".join(["localhost", "127.0.0.1", *proxy.no_proxy]) if http or https else ""
    return {"proxy_http": http, "proxy_https": https or http, "proxy_bypass": bypass}


def host(settings: Cluster) -> FileSet:
    files = [
        File("/etc/modules-load.d/slipway.conf", render("host/modules.conf")),
        # Named to come after 99-sysctl.conf, where hardened hosts turn forwarding off.
        File("/etc/sysctl.d/zz-slipway.conf", render("host/sysctl.conf")),
        # A reset removes the routes into these.
        File("/etc/slipway/pod-networks", f"{settings.both('pod_cidr')}\n"),
        _program("forget-host"),
    ]
    return FileSet("host", files)


def kubelet(settings: Cluster, own: Kubelet) -> FileSet:
    """Returns the kubelet's unit, and a drop-in with the node's `own` configuration.

    kubeadm writes the cluster-wide configuration, and the drop-in overrides it.
    """
    arguments, files = settings.kubelet.under(own).extra_args, []
    config = own.config
    # The kubelet would put a certificate from the cluster in the place of this node's own.
    if own.switch("serverTLSBootstrap", "rotate-server-certificates") is None and (
        hardening.requests_certificate(settings.kubelet)
        and not hardening.requests_certificate(settings.kubelet.under(own))
    ):
        config = {**config, "serverTLSBootstrap": False}
    if config:
        arguments = {**arguments, "config-dir": _KUBELET_DROP_INS}
        document = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", **config}
        files = [File(f"{_KUBELET_DROP_INS}/node.conf", json.dumps(document, indent=1, sort_keys=True), "600")]
    flags = [f"--{name}={value}" for name, value in sorted(arguments.items())]
    swap = "kept" if settings.kubelet.under(own).switch("failSwapOn", "fail-swap-on") is False else "off"
    unit = File(f"{_UNITS}/kubelet.service", render("host/kubelet.service", flags=flags, swap=swap), "600")
    return FileSet("node", [unit, *files], "kubelet", "enable")


def api_server(settings: Cluster) -> list[FileSet]:
    files = [File(file.path, file.content, "600") for file in api_files.wanted(settings)]
    return [FileSet("node", files)] if files else []


def virtual_ip(settings: Cluster, address: str, interface: Interface) -> FileSet:
    assert settings.virtual_ip
    # SELinux lets keepalived run scripts from this folder only.
    check = _program("api-ready", "/usr/libexec/keepalived")
    config = render(
        "host/keepalived.conf",
        check=check.path,
        interface=interface.name,
        address=address,
        virtual_ip=settings.virtual_ip,
        router_id=settings.virtual_router_id or int(settings.virtual_ip.rpartition(".")[2]) or 255,
    )
    return FileSet("node", [check, File("/etc/keepalived/keepalived.conf", config)], "keepalived")


def held_address(address: str) -> FileSet:
    """Returns the unit that assigns the API's address to the host while its own API server is ready."""
    program = _program("announce", _BIN, address=address)
    unit = File(f"{_UNITS}/slipway-announce.service", render("host/announce.service", program=program.path))
    return FileSet("node", [program, unit], "slipway-announce")


def announcement(announced: str, address: str, uplink: Uplink, bird_config: str) -> list[FileSet]:
    """Returns the files with which a control plane announces the API's address by BGP.

    Every control plane whose API server is ready announces the address, and the routers spread the traffic.
    """
    bird = render("host/announce.conf", announced=announced, address=address, uplink=uplink)
    return [
        FileSet("node", [File(bird_config, bird, "640:bird")], "bird", "reload-or-restart"),
        held_address(announced),
    ]


def router_routes(routers: Sequence[str], gateway: str) -> FileSet:
    program = _program("router-routes", _BIN, routers=routers, gateway=gateway)
    unit = File(f"{_UNITS}/slipway-router-routes.service", render("host/router-routes.service", program=program.path))
    return FileSet("host", [program, unit], "slipway-router-routes")


def metadata_block(endpoints: Sequence[str]) -> FileSet:
    """Returns the unit that keeps pods from each `host:port` of a cloud's metadata service. It needs iptables."""
    program = _program("block-metadata", _BIN, endpoints=endpoints)
    unit = File(f"{_UNITS}/slipway-block-metadata.service", render("host/block-metadata.service", program=program.path))
    return FileSet("host", [program, unit], "slipway-block-metadata")


def routed_network(
    spec: NodeSpec,
    node_cidr: str,
    interface: Interface,
    bird_config: str,
    node_cidr_ipv6: str = "",
    ipv6_protocols: Sequence[Ipv6Protocol] = ("babel",),
) -> list[FileSet]:
    networks = {"node_cidr": node_cidr, "pod_cidr": spec.settings.pod_cidr}
    rules = _program("routes", _BIN, **networks)
    routing = spec.bgp or Routing(asn=0)
    # The key authenticates routes, and separates clusters that share a network.
    # Only the cluster's hosts and state know its id.
    key = hashlib.sha256(f"rip {spec.cluster_id}".encode()).hexdigest()[:32]
    ipv6 = {"address": spec.private_address_ipv6, "node_cidr": node_cidr_ipv6, "pod_cidr": spec.settings.pod_cidr_ipv6}
    bird = render(
        "host/bird.conf",
        address=spec.private_address,
        interface=interface.name,
        key=key,
        # RIPng sends a part of `key` in the clear, as its tag.
        babel_key=hashlib.sha256(f"babel {spec.cluster_id}".encode()).hexdigest()[:32],
        ipv6=ipv6 | {"tag": int(key[:4], 16), "protocols": ipv6_protocols} if node_cidr_ipv6 else None,
        asn=routing.asn,
        peers={"peer_" + re.sub(r"\W", "_", peer.address): peer for peer in routing.peers.values()},
        **networks,
    )
    addresses = {"type": "host-local", "ranges": [[{"subnet": cidr}] for cidr in (node_cidr, node_cidr_ipv6) if cidr]}
    bridge = {
        "type": "bridge",
        "bridge": "cni0",
        "isDefaultGateway": True,
        "hairpinMode": True,
        "mtu": interface.mtu,
    }
    plugins = [{**bridge, "ipam": addresses}, {"type": "portmap", "capabilities": {"portMappings": True}}]
    # 0.4.0 is the newest version that the plugins of Ubuntu 22.04 speak.
    cni = json.dumps({"cniVersion": "0.4.0", "name": "slipway", "plugins": plugins}, indent=1)
    unit = File(f"{_UNITS}/slipway-routes.service", render("host/routes.service", program=rules.path))
    return [
        FileSet("node", [rules, unit], "slipway-routes"),
        FileSet("node", [File(bird_config, bird, "640:bird")], "bird", "reload-or-restart"),
        FileSet("node", [File("/etc/cni/net.d/10-slipway.conflist", cni)]),
    ]


def job_paths(script: str) -> list[str]:
    return [f"{_BIN}/{script}", f"{_UNITS}/slipway-{script}.service", f"{_UNITS}/slipway-{script}.timer"]


def job(script: str, first: int, period: int, **values: shell.Value) -> FileSet:
    program, service, timer = job_paths(script)
    files = [
        _program(script, _BIN, **values),
        File(service, render("host/job.service", name=f"slipway-{script}", program=program)),
        File(timer, render("host/job.timer", first=first, period=period, spread=period)),
    ]
    return FileSet("node", files, f"slipway-{script}.timer")


def renewal(settings: Cluster) -> FileSet:
    window = seconds(settings.certificates.renew_before)
    return job("renew-certificates", 60, max(60, min(window // 8, 6 * 3600)), renew_before=window)


def about(cluster_id: str, settings: Cluster) -> str:
    """Returns the cluster's id and networks for a backup archive, so that a restore can refuse the wrong archive."""
    permanent = {"pod_cidr", "service_cidr", "node_cidr_mask_size", "dns_domain"}
    permanent |= {"node_cidr_mask_size_ipv6"}
    return json.dumps({"id": cluster_id, **settings.model_dump(include=permanent, exclude_none=True)})


def storage_values(s3: S3, cluster_id: str, settings: Cluster) -> dict[str, str]:
    return {
        "endpoint": s3.endpoint,
        "bucket": s3.bucket,
        "prefix": s3.prefix or "",
        "region": s3.region,
        "access_key": s3.access_key_id.get_secret_value(),
        "secret_key": s3.secret_access_key.get_secret_value(),
        "cluster_id": cluster_id,
        **proxy_values(settings.proxy),
    }


def scheduled_backup(spec: NodeSpec) -> FileSet:
    assert spec.backup
    assert spec.backup.s3
    interval = seconds(spec.backup.interval)
    return job(
        "scheduled-backup",
        1,
        min(interval // 10, 300),
        about=about(spec.cluster_id, spec.settings),
        recipients=spec.backup.recipients,
        interval=interval,
        keep=spec.backup.keep,
        **storage_values(spec.backup.s3, spec.cluster_id, spec.settings),
    )
