"""The PolicyEnforcement resource: kube-network-policies, and the API server's warning wherever that does not run."""

from slipway.contract import properties
from slipway.contract.add_ons import AddOnState, Enforcer, PolicyEnforcementSpec
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.add_ons import base, manifests
from slipway.provider.kubeadm.add_ons.base import Live
from slipway.provider.kubeadm.add_ons.manifests import SYSTEM, Object
from slipway.provider.runtime.handler import Operation
from slipway.provider.words import some

NAME = "kube-network-policies"
_DAEMON_SET = f"the DaemonSet {NAME}"
_WARNING = "slipway-network-policy"
_ADMISSION = "admissionregistration.k8s.io/v1"
_NOT_ENFORCED = "Nothing that Slipway runs in this cluster enforces a NetworkPolicy. See its cluster.networkPolicy."
_NOT_EVERYWHERE = f"This NetworkPolicy is not enforced on every node, since the DaemonSet {SYSTEM}/{NAME} lacks pods."
# The enforcer stays up and ready on a kernel that refuses its rules. These are the same kinds of rule.
_KERNEL_TEST = (
    "add table inet slipway-test; add chain inet slipway-test test; "
    "add rule inet slipway-test test ct label set 1; add rule inet slipway-test test queue num 98"
)


def _warning(*, enforces: bool) -> list[Object]:
    """The policy reads the DaemonSet's status at each request, so it also warns while the enforcer is broken."""
    rule = {"apiGroups": ["networking.k8s.io"], "apiVersions": ["*"], "resources": ["networkpolicies"]}
    is_ready = "params.status.numberReady > 0 && params.status.numberReady >= params.status.desiredNumberScheduled"
    policy = {
        "failurePolicy": "Ignore",
        "paramKind": {"apiVersion": "apps/v1", "kind": "DaemonSet"},
        "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE", "UPDATE"]}]},
        "validations": [
            {"expression": "params != null", "message": _NOT_ENFORCED},
            {"expression": f"params == null || {is_ready}", "message": _NOT_EVERYWHERE},
        ],
    }
    binding: Object = {"policyName": _WARNING, "validationActions": ["Warn"]}
    if enforces:
        binding["paramRef"] = {"name": NAME, "namespace": SYSTEM, "parameterNotFoundAction": "Allow"}
    return [
        manifests.new(_ADMISSION, "ValidatingAdmissionPolicy", _WARNING, spec=policy),
        manifests.new(_ADMISSION, "ValidatingAdmissionPolicyBinding", _WARNING, spec=binding),
    ]


def _enforcer(settings: Enforcer, version: str) -> list[Object]:
    # Every node has this image already, and it has nft.
    kube_proxy = f"{settings.images.get('imageRepository') or 'registry.k8s.io'}/kube-proxy:v{version}"
    test = {
        "name": "kernel-has-nft-queue",
        "image": kube_proxy,
        "command": ["nft", "--check", _KERNEL_TEST],
        "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}},
    }
    flags = {
        "hostname-override": "$(NODE_NAME)",
        "nfqueue-id": "98",
        "metrics-bind-address": "127.0.0.1:9080",
        # Otherwise a pod could get past any policy by filling the queue.
        "fail-open": "false",
        # This fix judges a query by its address. The cache's is no pod's, so a rule that allows CoreDNS would miss it.
        # Queries to the cache are not tracked, and so do not meet the kernel's fault.
        "netfilter-bug-1766-fix": str(not settings.has_dns_cache).lower(),
    }
    container = {
        "name": NAME,
        "image": settings.image,
        "command": ["/bin/netpol", *(f"--{name}={value}" for name, value in flags.items())],
        "env": [manifests.from_field("NODE_NAME", "spec.nodeName")],
        "resources": {"requests": {"cpu": "50m", "memory": "50Mi"}},
        "securityContext": {"privileged": True},
        # Through NRI it learns a pod's address from containerd, before the pod's first packet.
        "volumeMounts": [
            {"name": "nri", "mountPath": "/var/run/nri"},
            {"name": "netns", "mountPath": "/var/run/netns", "mountPropagation": "HostToContainer"},
        ],
    }
    volumes = [
        {"name": name, "hostPath": {"path": f"/var/run/{name}", "type": "DirectoryOrCreate"}}
        for name in ("nri", "netns")
    ]
    rules = [
        manifests.rule("", "namespaces pods", "list watch"),
        manifests.rule("networking.k8s.io", "networkpolicies", "list watch"),
    ]
    pod = {"serviceAccountName": NAME, "initContainers": [test], "containers": [container], "volumes": volumes}
    return [*manifests.account(NAME, rules), manifests.node_agent(NAME, pod)]


class PolicyEnforcement(base.AddOn[PolicyEnforcementSpec, AddOnState]):
    spec, state = PolicyEnforcementSpec, AddOnState
    title, setting, watched = "the enforcement of NetworkPolicies", "cluster.networkPolicy", ("enforcer",)

    def objects(self, spec: PolicyEnforcementSpec) -> list[Object]:
        return [*_enforcer(spec.enforcer or Enforcer(image=""), spec.version), *_warning(enforces=bool(spec.enforcer))]

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        upgrade = properties.changes(olds, news, ["version"]) if news.get("enforcer") else []
        return super().diff(op, state, olds, news) + upgrade

    async def wanted(self, api: Api, spec: PolicyEnforcementSpec, live: Live) -> list[Object]:
        # A cluster may have the same enforcer from its owner's manifests.
        has_own = _DAEMON_SET in live and not manifests.is_ours(live[_DAEMON_SET])
        return self.objects(spec) if spec.enforcer and not has_own else _warning(enforces=has_own)

    async def preview(self, op: Operation, api: Api, spec: PolicyEnforcementSpec) -> None:
        await super().preview(op, api, spec)
        if not spec.enforcer or _DAEMON_SET in await base.look_up(api, self.objects(spec)):
            return
        policies = await base.items(api, "networkpolicies.networking.k8s.io", "--all-namespaces")
        if names := ["{namespace}/{name}".format(**each["metadata"]) for each in policies]:
            await op.warn(
                f"These NetworkPolicies may begin to block traffic: {some(names, 10)}.\n"
                "To leave them without effect, set `cluster.networkPolicy: warn`."
            )

    async def finish(
        self, op: Operation, api: Api, spec: PolicyEnforcementSpec, state: AddOnState, applied: list[Object]
    ) -> None:
        """Only warns: the enforcer comes unasked, and its pods start by themselves once they can."""
        for each in applied:
            if spec.waits and each["kind"] == "DaemonSet":
                try:
                    await base.await_pods(op, api, each, patient=False)
                except SlipwayError as error:
                    await op.warn(
                        f"NetworkPolicies are not enforced on every node yet: {error.cause}\n{error.remedy} "
                        "Each kernel needs the module nft_queue. Meanwhile the API server warns whoever applies a "
                        "policy. To do without the enforcer, set `cluster.networkPolicy: warn`."
                    )
