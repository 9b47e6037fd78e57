"""KubeOne's Helm releases, its metrics-server and its DNS."""

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.setting import Setting, documents, read_text
from slipway.errors import SlipwayError
from slipway.maps import merged


def convert(draft: Draft, manifest: Setting) -> None:
    among_add_ons = [each["helmRelease"] for each in manifest["addons.addons"].items]
    for release in [*manifest["helmReleases"].items, *among_add_ons]:
        if release["chart"].text or release["chartURL"].text:
            _release(draft, release)
    if not (switch := manifest["features.metricsServer.enable"]).off:
        kubernetes.metrics_server(draft, switch)
    draft.convert("cluster.dns.replicas", manifest["features.coreDNS.replicas"], kubernetes.number)
    if (cache := manifest["features.nodeLocalDNS.deploy"]).on:
        kubernetes.dns_cache(draft, cache)


def _release(draft: Draft, release: Setting) -> None:
    chart, given = release["chart"], release["releaseName"]
    name = given.text or (chart or release["chartURL"]).text.rpartition("/")[2]
    path = kubernetes.release(draft, name, given, chart.text, release["namespace"].text)
    draft.convert((*path, "chart"), chart)
    if release["chartURL"].text:
        draft.convert((*path, "chart"), release["chartURL"])
    else:
        draft.convert((*path, "repository"), release["repoURL"])
    for key in ("version", "namespace", "timeout"):
        draft.convert((*path, key), release[key])
    draft.copy((*path, "wait"), release["wait"])
    for key in ("username", "password"):
        draft.convert((*path, key), release["auth"][key])
    # A file's values go into the stack file, so that the secrets among them are encrypted.
    for source in (each[key] for each in release["values"].items for key in ("valuesFile", "inline") if each[key]):
        try:
            layers = (
                documents(source.text, read_text(draft.folder / source.text))
                if source.key == "valuesFile"
                else [source.value]
            )
        except SlipwayError as error:
            draft.skip(source, "it cannot be read")
            draft.note(f"{error.cause} So the chart {name} lacks those values.")
            continue
        if all(isinstance(each, dict) for each in layers):
            values = merged(draft.get(*path, "values") or {}, *layers)
            draft.put((*path, "values"), values, source, *draft.sources(*path, "values"))
