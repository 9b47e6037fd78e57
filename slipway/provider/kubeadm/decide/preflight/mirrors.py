"""What a host must be able to download, and what the answers to those requests mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from slipway.contract.kubeadm import HostSpec
from slipway.host import software
from slipway.host.facts import HostFacts
from slipway.provider.kubeadm.decide.preflight import requirements
from slipway.provider.kubeadm.decide.preflight.problems import Problem
from slipway.settings.cluster import registries

_NO_CA_BUNDLE = 77  # curl's exit status on a host that is yet to get ca-certificates
# These take no login, so their 403 is a verdict on the host's address. Each has the setting that goes around it.
_OPEN_TO_ALL = {
    "registry.k8s.io": "registry.k8s.io in cluster.mirrors.registries",
    "dl.k8s.io": "cluster.mirrors.kubernetes",
}
_BLOCKED = "it blocks this host's public address (403), as it does some of Hetzner's"


@dataclass(frozen=True)
class Request:
    """One test download."""

    what: str
    """What is downloaded. Of several requests for the same thing, only one has to succeed."""
    url: str
    setting: str
    image: str = ""
    authority: str = ""
    login: str = field(default="", repr=False)


def requests(spec: HostSpec, facts: HostFacts) -> list[Request]:
    """Returns the test downloads for a host. They are only checksums and one manifest, which are small."""
    settings, architecture = spec.settings, requirements.platform(facts).architecture
    release = f"{settings.mirrors.kubernetes}/v{spec.version}/bin/linux/{architecture}/kubeadm.sha256"
    downloads = [Request(f"Kubernetes {spec.version}", release, "cluster.version, cluster.mirrors.kubernetes")]
    for url, setting in software.downloads(spec, facts):
        if "sha256" in (name := url.rpartition("/")[2]):
            downloads.append(Request(name, url, setting))
    name = f"{spec.images.get('imageRepository', 'registry.k8s.io')}/kube-proxy"
    registry, _, path = name.partition("/")
    # Where the host has mirrors of its own, or the name has no registry, only containerd knows whom to ask.
    if {".", ":"} & set(registry) and facts.runtime.own_registries.isdisjoint({registry, "_default"}):
        image, setting = f"{name}:v{spec.version}", "cluster.version, cluster.mirrors.registries, cluster.registries"
        for source in registries.sources_of(settings, registry):
            url = f"{source.api}/{path}/manifests/v{spec.version}" + (f"?ns={registry}" if source.is_mirror else "")
            login = registries.logins(settings).get(source.host, "")
            downloads.append(Request(f"the image {image}", url, setting, image, source.ca_cert or "", login))
    return downloads


def failures(asked: Sequence[Request], printed: str) -> dict[Request, tuple[str, bool]]:
    """For each that failed: why, and whether a server said so. `printed` is the output of mirrors.sh."""
    failed = {}
    for index, exit_status, status, message in (line.split(" ", 3) for line in printed.splitlines()):
        request = asked[int(index)]
        if exit_status not in ("0", str(_NO_CA_BUNDLE)):
            failed[request] = (
                re.sub(r" after \d+ (ms|milliseconds)", "", message) or f"curl failed with status {exit_status}",
                False,
            )
        elif status == "403" and urlsplit(request.url).hostname in _OPEN_TO_ALL:
            failed[request] = _BLOCKED, True
        elif status in ("401", "403"):
            failed[request] = f"it {'refuses the login' if request.login else 'needs a login'} ({status})", True
        elif exit_status == "0" and status != "200":
            failed[request] = "it does not have that (404)" if status == "404" else f"it answers {status}", True
    return failed


def problem(spec: HostSpec, facts: HostFacts, request: Request, why: str, *, is_certain: bool) -> Problem:
    """Returns the problem for a failed download. It is only a warning if the host has this version already."""
    remedy = f"Check {request.setting} and cluster.proxy."
    if why == _BLOCKED:
        setting = _OPEN_TO_ALL[str(urlsplit(request.url).hostname)]
        remedy = f"Name a mirror as {setting}, or give the host another public address."
    return Problem(
        spec.name,
        "mirrors",
        f"cannot get {request.what} from {request.url.partition('?')[0]}: {why}",
        remedy,
        warning=not is_certain or spec.version in facts.fetched,
    )
