"""Taking over a cluster that runs already. Nothing here restarts anything, and nothing is written before all fits."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Mapping

from pydantic import ValidationError

from slipway.errors import SlipwayError
from slipway.provider import access, api_files, kubeadm
from slipway.provider.act import api as apis
from slipway.provider.act import cluster, hosts
from slipway.provider.act.api import Api
from slipway.provider.decide import quorum
from slipway.provider.decide.found import agreement, kubelet, obstacles
from slipway.provider.decide.found.obstacles import ENCRYPTION_FLAG
from slipway.provider.facts import HostFacts
from slipway.provider.handler import Operation, gather_all
from slipway.provider.remote import Remote
from slipway.provider.specs import Access, Adoption, ClusterSpec
from slipway.provider.survey import HostSurvey, Survey

_CONTAINERD_CONFIG = "/etc/containerd/config.toml"
_ENCRYPTION_FILE = f"{kubeadm.ENCRYPTION_FOLDER}/config.json"
_STORES = ("kubeadm-config", "kubelet-config")
_TELLING = (*(f"configmap/{name}" for name in (*_STORES, "kube-proxy")), "daemonset/kube-proxy", "service/kube-dns")
_NO_ENCRYPTION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "EncryptionConfiguration",
    "resources": [{"resources": ["secrets"], "providers": [{"identity": {}}]}],
}


async def survey_host(remote: Remote) -> HostSurvey:
    host = HostSurvey.parse(await hosts.observe(remote, settle=True), await remote.run("survey", limit=120))
    remote.redactor.learn([line.partition("=")[2] for line in host.lines("proxy") if "@" in line])
    texts, server = dict(host.texts), host.pods.get("kube-apiserver")
    for flag, path in server.flags if server else ():
        if server and (flag == ENCRYPTION_FLAG or path.startswith(f"{api_files.FOLDER}/")):
            texts[f"flag/{flag}"] = await remote.run("read-file", path=server.host_path(path) or path)
    return HostSurvey(host.facts, texts)


async def survey_cluster(api: Api, surveyed: Mapping[str, HostSurvey]) -> Survey:
    lists = [
        (*_TELLING, "--namespace=kube-system", "--ignore-not-found"),
        ("clusterrolebindings,rolebindings", "--all-namespaces", f"--selector={access.BINDING_LABEL}"),
    ]
    answers = [await api.kubectl("get", *arguments, "--output=json") for arguments in lists]
    objects = [each for answer in answers if answer.strip() for each in json.loads(answer)["items"]]
    return Survey(surveyed, await api.nodes(), objects)


async def _survey(op: Operation, logins: Mapping[str, Access]) -> Survey:
    await op.step("looking at the cluster that runs")
    looks = await asyncio.gather(*(survey_host(op.remote(*each)) for each in logins.items()), return_exceptions=True)
    surveyed = {}
    for name, look in zip(logins, looks, strict=True):
        if isinstance(look, SlipwayError):
            look.remedy += "\nIf the node is dead, leave it out of the file."
        if isinstance(look, BaseException):
            raise look
        surveyed[name] = look
    obstacles.refuse(obstacles.of_hosts(surveyed))
    *others, last = (Api(op.remote(name, logins[name]), "") for name in Survey(surveyed, {}, []).control_planes)
    for api in others:
        with contextlib.suppress(SlipwayError):
            return await survey_cluster(api, surveyed)
    return await survey_cluster(last, surveyed)


async def examine(op: Operation, adoption: Adoption, is_ours: Callable[[str], bool] = lambda _: False) -> Survey:
    """Refuses what cannot be taken over. If its id says that it `is_ours` already, only new nodes are judged."""
    survey = await _survey(op, adoption.nodes)
    obstacles.refuse(obstacles.of_cluster(survey))
    if is_ours(survey.cluster_id) and any(host.is_slipways for host in survey.control_planes.values()):
        newcomers = {name: host for name, host in survey.hosts.items() if not host.is_slipways or host.is_control_plane}
        obstacles.refuse(agreement.of_nodes(adoption, Survey(newcomers, survey.nodes, survey.objects)))
        return survey
    try:
        obstacles.refuse([*agreement.of_nodes(adoption, survey), *agreement.of_cluster(adoption, survey)])
    except ValidationError as error:
        raise SlipwayError(
            f"No stack file can describe this cluster: {error.errors()[0]['msg']}",
            "`slipway import --from-cluster` shows the setting.",
        ) from None
    return survey


async def claim(remote: Remote, facts: HostFacts) -> HostFacts:
    """Marks a host that runs as a node before anything else is written there, so that no step takes it for debris."""
    if facts.stamp.phase or not facts.remnants:
        return facts
    host = await survey_host(remote)
    kept = " ".join([_CONTAINERD_CONFIG, *sorted(host.files)])
    await hosts.stamp(remote, foreign=" ".join(kubelet.own_flags(host)) or "-", kept=kept, phase="found")
    return await hosts.observe(remote)


async def take(op: Operation, spec: ClusterSpec, adoption: Adoption) -> Api:
    survey = await examine(op, adoption)
    if absent := sorted(survey.nodes.keys() - adoption.nodes.keys()):
        await op.warn(
            f"The stack does not list {', '.join(absent)}. They stay as they are, and Slipway never upgrades them."
        )
    remotes = {name: op.remote(name, member) for name, member in spec.roster.items()}
    first = next(iter(survey.control_planes))
    members = await Api(remotes[first], "").members()
    obstacles.refuse(
        SlipwayError(f"{name} is no member of etcd", "Repair it, or leave it out.")
        for name, host in survey.control_planes.items()
        if not host.is_slipways and not quorum.member_at(members, spec.roster[name].private_address)
    )
    await op.step("taking the cluster over")
    await _enrol(remotes, adoption, survey, keeper=first)
    api = await apis.find(op, spec.cluster_id, {name: spec.roster[name] for name in survey.control_planes})
    # Nodes that join or take a turn are made from what the cluster stores, which lacks what was edited on hosts.
    await op.step("storing the settings in the cluster")
    config = cluster.configuration(spec, api.remote.name)
    await api.remote.run("publish", config=kubeadm.as_file(*config.init()), kube_proxy="leave")
    await remotes[first].run("adopted")
    return api


async def take_newcomers(op: Operation, spec: ClusterSpec, adoption: Adoption) -> None:
    """Nodes of the cluster that the stack lists only now."""
    survey = await examine(op, adoption, spec.cluster_id.__eq__)
    found = {name for name, host in survey.hosts.items() if host.facts.stamp.phase == "found"}
    await _enrol({name: op.remote(name, spec.roster[name]) for name in found}, adoption, survey)


async def give_up(op: Operation, spec: ClusterSpec) -> None:
    await op.warn("The cluster goes on without this stack, since cluster.adopt was set.")
    remotes = [op.remote(*each) for each in spec.control_planes.items()]
    try:
        servers = [(await survey_host(remote)).pods.get("kube-apiserver") for remote in remotes]
        # Once one reads Slipway's file, it may have keys that the earlier configuration does not lead to.
        if not any(server and server.flag(ENCRYPTION_FLAG) == _ENCRYPTION_FILE for server in servers):
            for remote in remotes:
                await remote.run("restore-stored")
    except SlipwayError as error:
        await op.warn(f"kubeadm-config and kubelet-config keep the stack's settings: {error.cause}")


async def _enrol(remotes: Mapping[str, Remote], adoption: Adoption, survey: Survey, keeper: str = "") -> None:
    """The `keeper` holds a copy of what the cluster stored, to put back if the cluster is given up."""
    stamps = agreement.stamps(adoption, survey)

    async def enrol(name: str, remote: Remote) -> None:
        host = survey.hosts[name]
        if host.is_control_plane and not host.is_slipways:
            # Backups and new control planes get the keys from this file. With none, it says that nothing is encrypted.
            keys = host.document(f"flag/{ENCRYPTION_FLAG}") or _NO_ENCRYPTION
            in_use = host.pods["kube-apiserver"].flag(ENCRYPTION_FLAG) == _ENCRYPTION_FILE
            stored = [json.dumps({"data": survey.of_kind("ConfigMap", each).get("data", {})}) for each in _STORES]
            await remote.run(
                "adopt",
                encryption="" if in_use else kubeadm.as_file(keys),
                kubeadm_config=stored[0] if name == keeper else "",
                kubelet_config=stored[1],
            )
        if name in stamps:
            await hosts.stamp(remote, **stamps[name])

    await gather_all(*(enrol(*each) for each in remotes.items()))
