"""Finds the ServiceMonitor CRD in a manifest, and lists the checksums of kube-prometheus's releases of it."""

from typing import Any

from slipway import yamlio

NAME = "servicemonitors.monitoring.coreos.com"
SHA256 = {
    "v0.10.0": "8fea0db4d07fa321e11b79676d6368a087a93f1923f64d1474cb04ed0c595578",
    "v0.11.0": "7576578a5f729d6176a23f4e58b8f339f8f640f6e9954186831cbaefde5e4ce0",
    "v0.12.0": "4f745bbdef283c176f040c56941bcc9cfb5b66bd6d6458988ccdc83013eda1cb",
    "v0.13.0": "549c01663b8651c7893b51774e5c7a2abfaf163638e11af2607bdb16672261bd",
    "v0.14.0": "556dbcc2c48a1ac9c4459b11c8f7f4233d8ac1e7c8a113812827040e3b240184",
    "v0.15.0": "30eff77d88f2b4aa84ed519171d0b08c743a7de748ffacb35f94ef88c1ca8821",
    "v0.16.0": "38b6f124b39b974c143c34c3c7d832fa9396efb378df374d9d0c1d295998de87",
    "v0.17.0": "9e03c093753c8ee72abce86b6a5740aee94159fa4193d3e172664534808fbb00",
    "v0.18.0": "7de62ca93f40120970cc2d6a429da2f2e0a7129a14b31f2a7c507d2190771661",
}
"""Of the file at `ServiceMonitorCrd.location`, by release. Earlier releases have no file of that name."""


def definition(source: str | bytes, origin: str) -> dict[str, Any]:
    """The source may hold other objects too, as the Prometheus operator's bundle does."""
    try:
        documents = yamlio.load_all(source)
    except yamlio.YamlSyntaxError:
        raise ValueError(f"{origin} is not valid YAML; name the raw manifest, not a page that shows it") from None
    for document in documents:
        match document:
            case {"apiVersion": "apiextensions.k8s.io/v1", "metadata": {"name": name}, "spec": {}} if name == NAME:
                return dict(document)
    raise ValueError(f"{origin} does not define the CRD {NAME}; name kube-prometheus's manifest of it")
