"""Creates Cilium's Helm release, with what must come before it and what may only come after."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

import pulumi

from slipway.components import commands, helm, resources, variables
from slipway.components.cluster import api_resource
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.kubernetes import declare, secret
from slipway.components.network import adoption, provider, retention, versions, waits
from slipway.components.network.cilium import safeguards, service_monitor
from slipway.components.plugin import Args
from slipway.contract.cilium import CiliumRecordSpec, IpsecKeySpec, RemovalSpec
from slipway.maps import lookup
from slipway.settings.cilium import Cilium, service_monitor_crd
from slipway.settings.cilium import validation as cilium_validation
from slipway.settings.cilium import values as cilium_values
from slipway.settings.cilium.ipsec import Key
from slipway.settings.cilium.values import CiliumContext
from slipway.settings.core import secret_marks
from slipway.settings.core.base import InvalidSettingsError
from slipway.settings.helm import values as helm_values
from slipway.settings.helm import version as helm_version


class CiliumRelease(pulumi.ComponentResource):
    """Installs Cilium with Helm, together with what it needs before and after.

    The steps run in this order: wait for the control planes, check the edit against the running Cilium, create the
    namespace, the IPsec key, the ServiceMonitor CRD and etcd, run the pre-install script, install the release, wait for
    the agents, run the post-install script, and remove kube-proxy.

    Args:
        name: The Pulumi name of the component.
        cluster: The cluster to install it in.
        settings: The `cilium` section. Without it, the defaults apply.
        surroundings: What the rest of the stack requires of Cilium, such as BGP or layer 2 announcements.
        etcd_members: The private address of each node that runs an etcd member. It is required if the settings have
            `etcd`.
        opts: Pulumi's resource options.
    """

    release: pulumi.Resource
    ready: list[pulumi.Resource]
    """Depend on these to wait for a working pod network. That holds unless the settings turn `wait` off."""
    values: Mapping[str, Any]
    """The user's chart values, from all their sources."""

    def __init__(
        self,
        name: str,
        *,
        cluster: ClusterHandle,
        settings: Cilium | None = None,
        surroundings: CiliumContext | None = None,
        etcd_members: Mapping[str, pulumi.Input[str]] | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:CiliumRelease", name, None, retention.retained_options(self, opts))
        self._name, self._cluster = name, cluster
        self.settings = settings = settings or Cilium()
        context = surroundings or CiliumContext()
        self.surroundings = context = dataclasses.replace(
            context, pod_cidr_ipv6=context.pod_cidr_ipv6 or cluster.pod_cidr_ipv6
        )
        issues = cilium_validation.validate_release(
            settings, cluster.pod_cidr, context, has_endpoint=bool(cluster.endpoint)
        )
        if errors := [issue for issue in issues if not issue.warning]:
            raise pulumi.RunError(str(InvalidSettingsError(errors)))
        if settings.etcd and not etcd_members:
            raise pulumi.RunError(f"{name}: the settings ask for etcd; give its nodes' addresses as `etcd_members`")

        self.values = helm_values.user_values(settings, cilium_values.variables(settings))
        self._variables: dict[str, pulumi.Input[str]] = {**cilium_values.variables(settings)}
        self._untriggered: pulumi.Input[Sequence[str]] = ()
        self._masked: pulumi.Output[list[str]] | None = None
        # Each step depends on everything in this list, and then adds itself.
        self.ready = _dependencies(opts)
        self._await_control_planes()
        if settings.adopt:
            self._check_adoption()
        else:
            self._record()
        self._namespace()
        self._ipsec_key()
        self._service_monitor_crd()
        endpoints = self._etcd(etcd_members or {})
        self._script("pre-install", settings.pre_install_script)
        self._install(endpoints)
        self._script("post-install", settings.post_install_script)
        if settings.kube_proxy.replace and not settings.adopt:
            self._remove_kube_proxy()
        self.register_outputs({})

    def _check_adoption(self) -> None:
        if secret_marks.holds_secret([self.settings.helm_args, self.values]) or self._fills_in_secrets():
            raise pulumi.RunError(
                "cilium.adopt would store the running release's values unencrypted, and this stack's hold a secret.\n"
                "Remove `adopt`, and delete Helm's record of the release instead, as docs/how-to/cilium.md describes."
            )
        message = "While cilium.adopt is set, the release stays as it runs. Remove it after one `pulumi up`."
        pulumi.log.warn(message, self)

    def _fills_in_secrets(self) -> bool:
        """Whether a values file uses a variable that is a secret."""
        known, _ = variables.split({**self.settings.environment, **self._variables})
        return variables.is_pending(json.dumps(helm_values.user_values(self.settings, known), ensure_ascii=False))

    def _options(self) -> pulumi.ResourceOptions:
        return provider.options(self._cluster, self, self.ready)

    def _adoptable(self, name: str, inputs: Sequence[str]) -> pulumi.ResourceOptions:
        identifier = f"{self.settings.release_namespace}/{name}"
        return adoption.importing(self._options(), identifier, inputs) if self.settings.adopt else self._options()

    def _declare(self, part: str, body: Mapping[str, Any], *, shared: bool = False) -> None:
        self.ready.append(declare(f"{self._name}-{part}", body, self._options(), shared=shared))

    def _wait(self, part: str, **wanted: Any) -> None:
        self.ready.append(
            waits.Wait(f"{self._name}-{part}", self._cluster, parent=self, depends_on=self.ready, **wanted)
        )

    def _api_options(self, *, ignore_changes: Sequence[str] = ()) -> pulumi.ResourceOptions:
        return api_resource.options(self._cluster, self, self.ready, ignore_changes=ignore_changes)

    def _remove_kube_proxy(self) -> None:
        args = Args(RemovalSpec, **api_resource.access(self._cluster), namespace=self.settings.kube_proxy.namespace)
        self.ready.append(resources.KubeProxyRemoval(self._name, args, self._api_options()))

    def _await_control_planes(self) -> None:
        if waited := self.settings.wait_for_control_planes:
            self._wait(
                "control-planes",
                nodes=waits.nodes(waited.selector, count=waited.count),
                timeout=waited.timeout,
                hint="Compare `cilium.waitForControlPlanes` with `kubectl get nodes --show-labels`.",
            )

    def _record(self) -> None:
        """Declares the guard that refuses edits which a running Cilium would not survive."""
        settings, theirs = self.settings, self.values
        mode = cilium_values.ipam_mode(theirs)
        size = self.surroundings.node_cidr_mask_size or lookup(theirs, cilium_values.MASK_SIZE) or 24
        pools = cilium_values.pod_pool(theirs) or list(filter(None, [self._cluster.pod_cidr]))
        hide = secret_marks.holds_secret(settings.helm_args)

        def guarded(key: str, value: Any) -> Any:
            return (
                pulumi.Output.secret(value)
                if (given := lookup(theirs, key)) and (hide or secret_marks.holds_secret(given))
                else value
            )

        permanent = Args(
            CiliumRecordSpec,
            **api_resource.access(self._cluster),
            **safeguards.inputs(settings, theirs, self.surroundings, built=self._cluster.owner is not None),
            release=f"{settings.release_namespace}/{settings.release}",
            version=helm_version.of(settings) or "",
            ipam_mode=guarded("ipam.mode", mode),
            pools=guarded(cilium_values.POOL, pools if mode == "cluster-pool" else []),
            mask_size=guarded(cilium_values.MASK_SIZE, str(size) if mode == "cluster-pool" else ""),
            ipv6_pool=self.surroundings.pod_cidr_ipv6 or None,
        )
        if settings.allow_unsafe_change:
            pulumi.log.warn("Remove cilium.allowUnsafeChange after this run, so that edits are checked again.", self)
        record = resources.CiliumRecord(
            self._name, permanent, self._api_options(ignore_changes=versions.kept(settings))
        )
        self.ready.append(record)
        if settings.pre_install_script or settings.post_install_script:
            self._untriggered = commands.read_untriggered(record)

    def _namespace(self) -> None:
        if (namespace := self.settings.release_namespace) != "kube-system":
            metadata = {"name": namespace, "labels": {"pod-security.kubernetes.io/enforce": "privileged"}}
            self._declare("namespace", {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}, shared=True)

    def _ipsec_key(self) -> None:
        encryption = self.settings.encryption
        if not encryption or not self.settings.uses_ipsec:
            return
        version = self.settings.source.version or self.settings.version
        args = Args(
            IpsecKeySpec,
            **api_resource.access(self._cluster),
            given=encryption.key,
            revision=encryption.key_revision,
            version=version,
        )
        self.ready.append(stored := resources.IpsecKey(self._name, args, self._api_options()))
        key: pulumi.Output[str] = pulumi.Output.secret(stored.key)
        self._variables["IPSEC_KEY"] = key
        self._masked = key.apply(lambda text: list(Key.parse(str(text)).materials))
        body = secret(cilium_values.IPSEC_SECRET, self.settings.release_namespace, {"keys": key})
        options = self._adoptable(cilium_values.IPSEC_SECRET, adoption.OBJECT)
        self.ready.append(declare(f"{self._name}-ipsec-keys", body, options))

    def _service_monitor_crd(self) -> None:
        if source := self.settings.service_monitor_crd:
            self._declare("service-monitors", service_monitor.definition(source), shared=True)
            self._wait("service-monitors", crds=[service_monitor_crd.NAME], timeout="2m")

    def _etcd(self, members: Mapping[str, pulumi.Input[str]]) -> pulumi.Output[list[str]] | None:
        if not self.settings.etcd:
            return None
        from slipway.components.network.cilium.etcd import CiliumEtcd  # only it needs pulumi-tls

        etcd = CiliumEtcd(
            f"{self._name}-etcd",
            cluster=self._cluster,
            settings=self.settings.etcd,
            namespace=self.settings.release_namespace,
            members=members,
            after=self.ready,
            opts=pulumi.ResourceOptions(parent=self),
        )
        self.ready += etcd.ready
        return etcd.endpoints

    def _script(self, when: str, script: str | None) -> None:
        if script and not self.settings.adopt:
            command = commands.local_script(
                f"{self._name}-{when}",
                script,
                environment={**self.settings.environment, **self._variables},
                files={"KUBECONFIG": self._cluster.kubeconfig},
                files_of=self._cluster.identity,
                masked=self._masked,
                untriggered=self._untriggered,
                rerun_on=json.dumps(self.values, sort_keys=True),
                opts=pulumi.ResourceOptions(parent=self, depends_on=[*self._cluster.nodes, *self.ready]),
            )
            self.ready.append(command)

    def _install(self, etcd_endpoints: pulumi.Output[list[str]] | None) -> None:
        settings, cluster = self.settings, self._cluster
        defaults = cilium_values.defaults(cluster.pod_cidr, self.surroundings, self.values)
        owned = cilium_values.owned(settings, cluster.pod_cidr, self.surroundings, self.values)
        required = {key: value for key, (value, _) in owned.items()}
        if etcd_endpoints is not None:
            required["etcd.endpoints"] = etcd_endpoints
        names_a_host = self.values.get("k8sServiceHostRef") or self.values.get("k8sServiceHost") == "auto"
        if settings.kube_proxy.replace and cluster.endpoint and not names_a_host:
            address = pulumi.Output.from_input(cluster.endpoint).apply(cilium_values.api_address)
            unset = [key for key in ("k8sServiceHost", "k8sServicePort") if not self.values.get(key)]
            required = {key: address[key] for key in unset} | required
        self.release = release = helm.helm_release(
            self._name,
            settings,
            defaults=cilium_values.nested(defaults),
            required=cilium_values.nested(required),
            variables=self._variables,
            create_namespace=False,
            # Helm would wait for their addresses, and whatever gives those out can only follow the release.
            wait=not cilium_values.load_balancer_services(self.values),
            opts=pulumi.ResourceOptions.merge(
                self._adoptable(settings.release or self._name, adoption.RELEASE),
                pulumi.ResourceOptions(ignore_changes=versions.kept(settings)),
            ),
        )
        self.ready.append(release)

        # Helm counts the DaemonSet as ready while some agents are not, so Slipway waits for them itself.
        if cilium_values.awaits_agents(settings):
            namespace = settings.release_namespace
            self._wait(
                "agents",
                workloads=[waits.workload("DaemonSet", namespace, self.values.get("name") or "cilium")],
                triggers=release.status.revision,
                timeout=f"{helm_values.release_options(settings)['timeout']}s",
                hint=f"See `kubectl --namespace {namespace} get pods --selector k8s-app=cilium`.",
            )


def _dependencies(opts: pulumi.ResourceOptions | None) -> list[pulumi.Resource]:
    """Returns the component's `depends_on` as a list.

    A component's `depends_on` does not reach its children by itself.
    """
    given: Any = (opts.depends_on if opts else None) or []
    return list(given) if isinstance(given, list | tuple) else [given]
