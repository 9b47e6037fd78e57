"""Runs `kubeadm init` and `kubeadm join`."""

import asyncio

from slipway.host import files as host_files
from slipway.host import steps as host_steps
from slipway.host.facts import HostFacts, Phase
from slipway.host.files import kubeadm_config, local_proxy
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import batch, containerd, hosts, kubelet, tokens
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.authority import keys
from slipway.provider.kubeadm.decide import plan
from slipway.provider.kubeadm.decide.preflight import requirements
from slipway.provider.runtime.handler import Operation, gather_all


async def install_runtime(
    op: Operation, remote: Remote, config: kubeadm_config.Configuration, *, drained: bool
) -> HostFacts:
    """Configures containerd, and returns the host's facts from before that."""
    settings = config.settings
    naming = hosts.image_names(remote, settings.version, kubeadm_config.image_settings(settings))
    images, facts = await asyncio.gather(naming, hosts.observe(remote))
    await containerd.configure(op, remote, settings, facts, images["pause"], drained=drained, last=True)
    return facts


async def run_hook(remote: Remote, config: kubeadm_config.Configuration, role: str, setting: str, script: str) -> None:
    for name, values in host_steps.hook(config.settings, setting, script, node=config.name, role=role):
        await remote.run(name, limit=2700, **values)


async def hold_virtual_ip(remote: Remote, config: kubeadm_config.Configuration, facts: HostFacts) -> None:
    if config.settings.virtual_ip:
        interface = hosts.interface(remote, facts, config.address)
        await hosts.install(remote, host_files.virtual_ip(config.settings, config.address, interface))
    elif config.uplink:
        announced, bird_config = config.endpoint.partition(":")[0], requirements.platform(facts).bird_config
        await hosts.install(remote, *host_files.announcement(announced, config.address, config.uplink, bird_config))
    elif config.holds_endpoint:
        await _hold_endpoint(remote, config)


async def _hold_endpoint(remote: Remote, config: kubeadm_config.Configuration) -> None:
    await hosts.install(remote, host_files.held_address(config.endpoint.partition(":")[0]))


async def _begin(
    op: Operation, remote: Remote, config: kubeadm_config.Configuration, facts: HostFacts, role: str, phase: Phase
) -> None:
    async with batch.together(op, remote) as host:
        await _configure(op, host, config, facts, role, phase)


async def _configure(
    op: Operation, remote: Remote, config: kubeadm_config.Configuration, facts: HostFacts, role: str, phase: Phase
) -> None:
    await hosts.write_marker(
        remote,
        phase=phase,
        place=plan.place(role, config.address, config.endpoint),
        applied=plan.applied(config.settings, role, config.external_endpoint, config.kubelet),
        **({"unrecorded": "true"} if role == "control-plane" else {}),
    )
    # preJoinScript may have changed containerd since the facts were read.
    if config.pre_join_script or not containerd.is_configured(op, remote, config.settings, facts):
        facts = await install_runtime(op, remote, config, drained=True)
    await hosts.install(remote, host_files.kubelet(config.settings, config.kubelet))
    if config.settings.local_proxy:
        await hosts.install(remote, *local_proxy.file_sets(config.api_servers))
    if facts.marker.foreign:
        await remote.run("hand-over", version=config.settings.version)
    if role == "control-plane":
        await hosts.install(remote, *host_files.api_server(config.settings))


async def init(
    op: Operation,
    remote: Remote,
    config: kubeadm_config.Configuration,
    facts: HostFacts,
    archive: str = "",
    restored: str = "",
) -> None:
    """Runs `kubeadm init`. `archive` is the path on the host of a backup to start from, and `restored` its digest."""
    await op.step(f"{'restoring' if archive else 'initialising'} the cluster on {remote.name}")
    if plan.has_other_containerd(config.settings, facts):
        await containerd.switch(op, remote, config.settings, facts)
    await run_hook(remote, config, "control-plane", "preJoinScript", config.pre_join_script)
    await _begin(op, remote, config, facts, "control-plane", "founding")
    await hold_virtual_ip(remote, config, facts)
    documents = config.init()
    # The key lives on the control planes and in backups, and never in Pulumi's state.
    key_name, key = kubeadm_config.new_encryption_key(config.settings)
    remote.redactor.learn(key)
    new_keys = keys.to_start_with(config.settings.ca.revision, op.session.restoring if archive else None)
    await remote.run(
        "init",
        limit=1500,
        version=config.settings.version,
        config=kubeadm_config.as_file(*documents),
        encryption="" if archive else kubeadm_config.as_file(kubeadm_config.encryption_configuration(key_name, key)),
        archive=archive,
        restored=restored,
        **({"authorities": new_keys.packed()} if new_keys else {}),
        endpoint=config.endpoint,
        name=config.name,
        address=config.address,
    )


async def _read_pki(api: Api, remote: Remote) -> str:
    remote.redactor.learn(pki := await api.remote.run("read-pki"))
    return pki


async def join(
    op: Operation, api: Api, remote: Remote, config: kubeadm_config.Configuration, facts: HostFacts, role: str
) -> None:
    await op.step("joining the cluster")
    control_plane = role == "control-plane"
    await run_hook(remote, config, role, "preJoinScript", config.pre_join_script)
    _, stored, offset, *pki = await gather_all(
        _begin(op, remote, config, facts, role, "joining"),
        kubelet.stored(api),
        tokens.clock_offset(api),
        *([_read_pki(api, remote)] if control_plane else []),
    )
    if config.holds_endpoint:
        # The balancer starts to send this host its own connections before the join has ended.
        await _hold_endpoint(remote, config)
    async with kubelet.joining(op, api, remote, stored), tokens.for_join(api, remote.name, offset) as token:
        await remote.run(
            "join",
            limit=1500,
            version=config.settings.version,
            config=kubeadm_config.as_file(config.join(token, control_plane=control_plane)),
            discovery=kubeadm_config.as_file(config.discovery(api.ca_cert, token)),
            authorities="".join(pki),
            **({"signer": True} if control_plane and config.settings.ca.revision > 1 else {}),
        )


async def bootstrap_kubelet(op: Operation, api: Api, remote: Remote, config: kubeadm_config.Configuration) -> None:
    """Replaces a client certificate that is lost or has expired. The node need not join again."""
    await op.step("getting its kubelet a new certificate")
    async with tokens.for_join(api, remote.name, await tokens.clock_offset(api)) as token:
        await remote.run("bootstrap-kubelet", discovery=kubeadm_config.as_file(config.discovery(api.ca_cert, token)))
