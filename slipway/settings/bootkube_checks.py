"""Faults in the `bootkube` section, and between it and the others."""

from collections.abc import Iterator

from slipway.settings import bootkube_inputs
from slipway.settings.base import Fault, Path
from slipway.settings.bootkube import Bootkube
from slipway.settings.bootkube_inputs import Given
from slipway.settings.bootkube_tree import AUTHORITY_DAYS
from slipway.settings.scalars import seconds
from slipway.settings.stack import Settings

_MAO_KEYS = {"aws": ("clusterId", "image", "region", "availabilityZone"), "libvirt": ("uri",)}
_NEED_MACHINES = ("lab", "nodes", "ssh", "backup")
_NEED_A_CLUSTER = ("bgp", "calico", "cilium", "loadBalancer")
_SECRET_BYTES = 1 << 20
_COMMON_NAME_LENGTH = 64


def faults(settings: Settings) -> Iterator[Fault]:
    if settings.bootkube:
        yield from _company(settings, settings.bootkube)
        yield from section_faults(settings.bootkube)


def section_faults(section: Bootkube) -> Iterator[Fault]:
    for check in (_names, _texts, _mao, _lives):
        yield from check(section)
    if section.certificates.provided:
        from slipway.settings import bootkube_provided  # slow to import

        yield from bootkube_provided.faults(section)


def _company(settings: Settings, section: Bootkube) -> Iterator[Fault]:
    if existing := settings.kubeconfig:
        if section.dialect == "tectonic":
            message = (
                "its APIs left Kubernetes in 1.16 and 1.22, so it cannot be applied to the cluster in `kubeconfig`; "
                "use `current`, or remove `kubeconfig`"
            )
            yield Fault(("bootkube", "dialect"), message)
        if existing.service_cidr not in (None, section.service_cidr):
            message = (
                f"is {section.service_cidr}, and kubeconfig.serviceCidr is {existing.service_cidr}; make them agree"
            )
            yield Fault(("bootkube", "serviceCidr"), message, warning=True)
    elif settings.cluster and not settings.lab:
        yield Fault(("bootkube",), "boots a cluster without kubeadm, and `cluster` is set too; remove one of the two")
    else:
        present = {name for name, value in settings.model_dump(exclude_defaults=True).items() if value or value == {}}
        for name in (name for name in _NEED_MACHINES if name in present):
            yield Fault((name,), "a `bootkube` stack has no machines; remove this", (("kubeconfig",), ("cluster",)))
        for name in (name for name in _NEED_A_CLUSTER if name in present):
            message = (
                "needs a running cluster, and `bootkube` makes only files; name one in `kubeconfig`, or remove this"
            )
            yield Fault((name,), message, (("kubeconfig",), ("cluster",)))


def _names(section: Bootkube) -> Iterator[Fault]:
    if len(longest := section.hosts["tnc"]) > _COMMON_NAME_LENGTH:
        message = (
            f"{longest} has {len(longest)} characters, and a certificate's common name holds {_COMMON_NAME_LENGTH}; "
            "shorten this or `baseDomain`"
        )
        yield Fault(("bootkube", "name"), message, (("bootkube", "baseDomain"),))


def _texts(section: Bootkube) -> Iterator[Fault]:
    for key in ("pullSecret", "cloudConfig", "workerIgnition"):
        source = Given(section, key)
        if key == "pullSecret" and not source.is_set:
            store = "pulumi config set --secret --path slipway:bootkube.pullSecret < ~/.docker/config.json"
            yield Fault(source.path, f"is missing; run `{store}`, or name the file in `pullSecretFile`", source.paths)
            continue
        try:
            if len(source.text().encode()) > _SECRET_BYTES:
                raise ValueError("is larger than the 1 MiB that a Secret holds")
            text = source.document()
            if key == "pullSecret" and not bootkube_inputs.registries(text):
                yield Fault(source.path, "has an empty `auths`, so only public images can be pulled", warning=True)
        except ValueError as error:
            yield Fault(source.path, str(error))
            continue
        if key == "workerIgnition" and text and not bootkube_inputs.is_ignition(text):
            message = "is not JSON with an `ignition.version`, so no worker can boot from it"
            yield Fault(source.path, message, warning=True)


def _mao(section: Bootkube) -> Iterator[Fault]:
    at: Path = ("bootkube", "mao")
    chosen, values, reads = section.mao.provider, section.mao.model_dump(), ((*at, "provider"),)
    for provider, keys in _MAO_KEYS.items():
        for key in keys:
            if provider != chosen and values[key]:
                yield Fault((*at, key), f"is for {provider}, and the provider is {chosen}; change one of them", reads)
            elif provider == chosen and not values[key] and section.mao.replicas:
                yield Fault((*at, key), f"is empty, and the operator needs it for {chosen}", reads, warning=True)


def _lives(section: Bootkube) -> Iterator[Fault]:
    at: Path = ("bootkube", "certificates")
    lives = section.certificates
    if seconds(lives.renew_before) >= seconds(lives.validity):
        message = f"must be shorter than `validity` ({lives.validity}), or every run would renew"
        yield Fault((*at, "renewBefore"), message, ((*at, "validity"),))
    if seconds(lives.kubelet_validity) < seconds("2h"):
        yield Fault((*at, "kubeletValidity"), "must be at least 2h, which leaves a whole hour in which to renew it")
    for key, life in {"validity": lives.validity, "kubeletValidity": lives.kubelet_validity}.items():
        if seconds(life) > seconds(f"{AUTHORITY_DAYS}d"):
            yield Fault((*at, key), f"is longer than the life of the authorities; use at most {AUTHORITY_DAYS}d")
