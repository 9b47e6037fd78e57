"""Kubespray's DNS and local-path-provisioner, as `cluster.dns` and `cluster.localStorage`."""

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.kubernetes import number
from slipway.cli.importing.tools.kubespray.variables import Variables
from slipway.settings.core.scalars import is_dns_name


def convert(draft: Draft, given: Variables) -> None:
    # Kubespray's autoscaler adds pods to this minimum as the cluster grows.
    draft.convert("cluster.dns.replicas", given.first("dns_replicas", "dns_min_replicas"), number)
    if servers := (upstreams := given["upstream_dns_servers"]).words:
        draft.put("cluster.dns.upstreams", servers, upstreams)
    # Slipway's cache asks CoreDNS for everything, so the zones of both go there.
    for entry in (*given["coredns_external_zones"].items, *given["nodelocaldns_external_zones"].items):
        for zone in entry["zones"].items if entry["nameservers"].words else ():
            if is_dns_name(domain := zone.text.lower().removesuffix(":53").removesuffix(".")):
                path = ("cluster", "dns", "stubDomains", domain)
                draft.extend(path, entry["nameservers"].words, zone, entry["nameservers"])
            else:
                draft.skip(zone, "a stub domain is a plain domain, which is served on port 53")
    if (cache := given["enable_nodelocaldns"]).on:
        kubernetes.dns_cache(draft, cache)
    if (storage := given["local_path_provisioner_enabled"]).on:
        draft.put("cluster.localStorage", {}, storage)
        draft.convert("cluster.localStorage.path", given["local_path_provisioner_claim_root"])
        draft.convert("cluster.localStorage.reclaimPolicy", given["local_path_provisioner_reclaim_policy"])
        if (default := given["local_path_provisioner_is_default_storageclass"]).on or default.off:
            draft.put("cluster.localStorage.defaultClass", default.on, default)
        if (name := given["local_path_provisioner_storage_class"]).text == "local-path":
            draft.put("cluster.localStorage", {}, name)
