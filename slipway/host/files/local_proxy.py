"""The files of a node's local proxy: HAProxy's configuration, its unit, and the timer that updates its servers."""

from collections.abc import Iterable, Sequence

from slipway.host import files as host_files
from slipway.host import shell
from slipway.host.files import File, FileSet
from slipway.rendering import render
from slipway.settings.cluster import Cluster, local_proxy

UNIT = "slipway-local-proxy"
SCRIPT = "follow-control-planes"
CONFIG = "/etc/slipway/local-proxy.cfg"
CONFIG_MAP = "slipway-api-servers"
"""The ConfigMap in `kube-system` whose key `servers` lists them, with spaces between."""
_PERIOD = 30


def servers_at(addresses: Iterable[str], settings: Cluster) -> list[str]:
    """Returns the `address:port` of the API servers of control planes with these addresses."""
    return sorted(f"{address}:{settings.api_port}" for address in addresses)


def values(servers: Sequence[str]) -> dict[str, shell.Value]:
    """Returns the values of follow-control-planes.sh. Without `servers`, it asks the cluster."""
    return {"servers": " ".join(servers), "config": CONFIG, "unit": UNIT, "config_map": CONFIG_MAP}


def file_sets(servers: Sequence[str]) -> list[FileSet]:
    files = [
        File(CONFIG, render("host/local-proxy.cfg", endpoint=local_proxy.ENDPOINT, servers=servers)),
        File(f"/etc/systemd/system/{UNIT}.service", render("host/local-proxy.service", config=CONFIG)),
    ]
    return [FileSet("node", files, UNIT), host_files.job(SCRIPT, _PERIOD, _PERIOD, **values([]))]
