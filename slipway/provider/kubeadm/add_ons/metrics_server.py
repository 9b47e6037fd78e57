"""The MetricsServer resource. It verifies the kubelets by the cluster's CA, and the API server verifies it in turn."""

import base64
import contextlib
import hashlib
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from slipway.contract.add_ons import AddOnState, MetricsServerSpec
from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.add_ons import base, manifests
from slipway.provider.kubeadm.add_ons.base import Live
from slipway.provider.kubeadm.add_ons.manifests import READ, SYSTEM, Object
from slipway.provider.runtime.handler import Operation

NAME = "metrics-server"
_API_SERVICE = "v1beta1.metrics.k8s.io"
_PORT = 10250
_LIFE, _RENEW_BEFORE = timedelta(days=3650), timedelta(days=365)


def _new_keys() -> dict[str, str]:
    """A Secret's data. The certificate signs itself and only the APIService trusts it, so no CA's rotation matters."""
    key, host, now = ec.generate_private_key(ec.SECP256R1()), f"{NAME}.{SYSTEM}.svc", datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _LIFE)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    files = {"tls.crt": certificate.public_bytes(pem), "tls.key": private}
    return {name: base64.b64encode(content).decode() for name, content in files.items()}


def _keys(live: Live) -> dict[str, str]:
    with contextlib.suppress(KeyError, ValueError):
        keys = {name: live[f"the Secret {NAME}"]["data"][name] for name in ("tls.crt", "tls.key")}
        certificate = x509.load_pem_x509_certificate(base64.b64decode(keys["tls.crt"]))
        if certificate.not_valid_after_utc > datetime.now(UTC) + _RENEW_BEFORE:
            return keys
    return _new_keys()


def _access() -> list[Object]:
    account, *own = manifests.account(
        NAME, [manifests.rule("", "nodes pods", READ), manifests.rule("", "nodes/metrics", "get")]
    )
    readers = {f"rbac.authorization.k8s.io/aggregate-to-{name}": "true" for name in ("admin", "edit", "view")}
    return [
        account,
        *own,
        manifests.binding(f"{NAME}:auth-delegator", "system:auth-delegator", account),
        manifests.binding(NAME, "extension-apiserver-authentication-reader", account, SYSTEM),
        manifests.role(
            f"{NAME}:reader", [manifests.rule("metrics.k8s.io", "nodes pods", READ)], metadata={"labels": readers}
        ),
    ]


def _objects(image: str, keys: dict[str, str]) -> list[Object]:
    def probe(path: str, period: int, failures: int) -> Object:
        request = {"path": path, "port": "https", "scheme": "HTTPS"}
        return {"httpGet": request, "periodSeconds": period, "failureThreshold": failures, "timeoutSeconds": 5}

    container = {
        "name": NAME,
        "image": image,
        "args": [
            f"--secure-port={_PORT}",
            "--tls-cert-file=/tls/tls.crt",
            "--tls-private-key-file=/tls/tls.key",
            "--kubelet-preferred-address-types=InternalIP",
            "--kubelet-use-node-status-port",
            "--metric-resolution=15s",
        ],
        "ports": [{"name": "https", "containerPort": _PORT}],
        "resources": {"requests": {"cpu": "100m", "memory": "200Mi"}},
        "securityContext": manifests.UNPRIVILEGED,
        "readinessProbe": probe("/readyz", 5, 6),
        "livenessProbe": probe("/livez", 10, 9),
        "volumeMounts": [{"name": "tls", "mountPath": "/tls", "readOnly": True}],
    }
    pod = {"containers": [container], "volumes": [{"name": "tls", "secret": {"secretName": NAME}}]}
    restarts = {"slipway/certificate": hashlib.sha256(keys["tls.crt"].encode()).hexdigest()}
    service = {"selector": {"k8s-app": NAME}, "ports": [{"name": "https", "port": 443, "targetPort": "https"}]}
    registration = {
        "group": "metrics.k8s.io",
        "version": "v1beta1",
        "service": {"name": NAME, "namespace": SYSTEM},
        "caBundle": keys["tls.crt"],
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    return [
        *_access(),
        manifests.new("v1", "Secret", NAME, SYSTEM, type="kubernetes.io/tls", data=keys),
        manifests.new("v1", "Service", NAME, SYSTEM, spec=service),
        manifests.deployment(NAME, SYSTEM, pod, restarts),
        manifests.new("apiregistration.k8s.io/v1", "APIService", _API_SERVICE, spec=registration),
    ]


class MetricsServer(base.AddOn[MetricsServerSpec, AddOnState]):
    spec, state = MetricsServerSpec, AddOnState
    title, setting, watched = NAME, "cluster.metricsServer", ("image",)

    def objects(self, spec: MetricsServerSpec) -> list[Object]:
        return _objects(spec.image, {"tls.crt": ""})

    async def wanted(self, api: Api, spec: MetricsServerSpec, live: Live) -> list[Object]:
        return _objects(spec.image, _keys(live))

    async def finish(
        self, op: Operation, api: Api, spec: MetricsServerSpec, state: AddOnState, applied: list[Object]
    ) -> None:
        if not spec.waits:
            return
        await super().finish(op, api, spec, state, applied)
        # Until then, a chart that follows would fail to list the cluster's APIs.
        await op.step("waiting for the metrics API")
        async for _ in retry.poll(120, pause=2):
            (live,) = await base.items(api, f"apiservice/{_API_SERVICE}")
            condition: Object = next(iter(live.get("status", {}).get("conditions", ())), {})
            if condition.get("status") == "True":
                return
        raise SlipwayError(
            f"the API server does not reach metrics-server: {condition.get('message', 'it has not tried yet')}",
            f"Control planes must reach pods on port {_PORT}. See `slipway status`.",
        )
