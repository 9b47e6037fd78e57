"""The record of what an installed Calico cannot change. It acts on nothing, and refuses such edits at preview."""

from slipway.errors import SlipwayError
from slipway.provider import properties
from slipway.provider.handler import Handler, Operation
from slipway.provider.properties import Change, Properties
from slipway.provider.specs import ApiSpec, Record


class CalicoRecordSpec(ApiSpec):
    crd_release: str = ""
    """`namespace/name` of the release that owns the CRDs, if one does."""
    pools: dict[str, str] = {}
    """Each pool's network and block size, in words."""


class CalicoRecord(Handler[CalicoRecordSpec, Record]):
    spec, state = CalicoRecordSpec, Record

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        if (owner := olds.get("crdRelease")) and owner != news.get("crdRelease"):
            raise SlipwayError(
                f"This edit would uninstall the release {owner}, and with its CRDs every Calico object.",
                "Keep `calico.version` at 3.32 or later, and keep that release's name and namespace in `calico.crds`.",
            )
        for name, old in olds.get("pools", {}).items():
            if (new := news["pools"].get(name, old)) != old:
                raise SlipwayError(
                    f"Calico cannot change the pool {name} from {old} to {new}.",
                    "Add a pool with another name and network to `calico.ipPools`, and move the pods to it.",
                )

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ("crdRelease", "pools"))

    async def create(self, op: Operation, spec: CalicoRecordSpec) -> Record:
        return Record()
