"""The pools of servers, what is run on them, and the autoscaler."""

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.hetzner_k3s.cluster import flags
from slipway.cli.importing.tools.setting import Setting
from slipway.settings.core.base import Path

_DEFAULT_LOCATION = "fsn1"
_HOST_SETTINGS = {
    "packages": ("additional_packages",),
    "preJoinScript": ("additional_pre_k3s_commands", "post_create_commands"),
    "postJoinScript": ("additional_post_k3s_commands",),
}
_DELAYS = {
    f"scale_down_delay_after_{name}": f"scaleDownDelayAfter{name.title()}" for name in ("add", "delete", "failure")
}
_FLAGS = ("scan_interval", "max_node_provision_time")


def convert(draft: Draft, given: Setting) -> None:
    masters = given["masters_pool"]
    home = masters["locations"] or masters["location"] or given["location"]
    draft.put("hetzner.location", list(dict.fromkeys(home.words)) or _DEFAULT_LOCATION, home)
    draft.convert("hetzner.image", given["image"])
    path = _named(draft, masters, "cp")
    draft.put((*path, "role"), "control-plane")
    draft.copy((*path, "schedulable"), given["schedule_workloads_on_masters"])
    pools = {path: masters}
    for number, pool in enumerate(given["worker_node_pools"].items, 1):
        if pool["external"]:
            draft.skip(pool, "a stack on Hetzner Cloud holds no other servers")
            continue
        pools[path := _named(draft, pool, f"pool{number}")] = pool
        location = pool["location"] or given["location"]
        if [location.text or _DEFAULT_LOCATION] == (list(dict.fromkeys(home.words)) or [_DEFAULT_LOCATION]):
            draft.put("hetzner.location", draft.get("hetzner", "location"), location)
        else:
            draft.put((*path, "hetzner", "location"), location.text or _DEFAULT_LOCATION, location)
    for path, pool in pools.items():
        _pool(draft, path, pool, given)
    for key, names in _HOST_SETTINGS.items():
        # A pool's list replaces the cluster's, whereas Slipway would merge packages.
        wide, owns = _first(given, names), {path: _first(pool, names) for path, pool in pools.items()}
        if all(own.value is None for own in owns.values()):
            owns = {kubernetes.CLUSTER: wide}
        for path, own in owns.items():
            _host_setting(draft, (*path, key), wide if own.value is None else own)


def _named(draft: Draft, pool: Setting, default: str) -> Path:
    name = pool["name"].text.lower() or default
    while draft.get("pools", name) is not None:
        name += "-x"
    draft.put(("pools", name), {}, pool["name"])
    return "pools", name


def _first(holder: Setting, names: tuple[str, ...]) -> Setting:
    return next((holder[name] for name in names if holder[name].value is not None), holder[names[0]])


def _pool(draft: Draft, path: Path, pool: Setting, given: Setting) -> None:
    draft.convert((*path, "size"), pool["instance_type"])
    image, scaling = pool["image"], pool["autoscaling"]
    if scaling["enabled"].on:
        draft.put((*path, "min"), kubernetes.number(scaling["min_instances"].text or "0"), scaling["min_instances"])
        most = scaling["max_instances"]
        draft.put((*path, "max"), kubernetes.number(most.text or "0"), most, scaling["enabled"])
        draft.skip(pool["instance_count"], "the autoscaler decides it")
        image = image or given["autoscaling_image"]
        _autoscaler(draft, given)
    else:
        draft.put((*path, "count"), kubernetes.number(pool["instance_count"].text or "1"), pool["instance_count"])
    draft.convert((*path, "hetzner", "image"), image)
    for each in pool["labels"].items:
        if each["key"].text:
            draft.put((*path, "labels", each["key"].text), each["value"].text, each["key"], each["value"])
    for each in pool["taints"].items:
        if each["key"].text:
            text = f"{each['key'].text}={each['value'].text}".replace("=:", ":")
            kubernetes.taint(draft, path, text, each["key"], each["value"])


def _host_setting(draft: Draft, where: Path, given: Setting) -> None:
    if not (lines := [each.text for each in given.items if each.text]):
        return
    if where[-1] == "packages":
        draft.put(where, lines, given)
    else:
        draft.put(where, "\n".join(lines) + "\n", given)
        draft.note(
            "Read `preJoinScript` and `postJoinScript`. They were written for k3s, and one that fails stops the join."
        )


def _autoscaler(draft: Draft, given: Setting) -> None:
    tuning = given["addons.cluster_autoscaler"] or given["cluster_autoscaler"]
    draft.put("autoscaler", {}, *([tuning["enabled"]] if tuning["enabled"].on else []))
    if tuning["enabled"].off:
        draft.skip(tuning["enabled"], "a pool with a `max` needs the autoscaler")
    named = [tuning[key] for key in (*_DELAYS, *_FLAGS)]
    for each in (*named, *flags(draft, given["cluster_autoscaler_args"])):
        own = _DELAYS.get(each.key.replace("-", "_"))
        draft.convert(("autoscaler", own) if own else ("autoscaler", "extraArgs", each.key.replace("_", "-")), each)
