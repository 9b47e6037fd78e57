"""Made-up outputs for the recorded graphs. They stand for stored state, so those of a recorded type never change."""

import base64
import json
import zlib
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from tests.support.mocks import calico_node

SUBSCRIPTION = "3f2d8c1e-5b7a-4c9d-8e6f-0a1b2c3d4e5f"
KUBECONFIG = json.dumps(
    {
        "clusters": [{"name": "c", "cluster": {"server": "https://192.0.2.11:6443"}}],
        "users": [{"name": "u", "user": {"token": "t"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "c",
    }
)
_HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43
_FUTURE = "2099-01-01T00:00:00+00:00"
_AZURE_NAMES = ("vmName", "vmScaleSetName", "vaultName", "routeTableName", "availabilitySetName")


def _address(name, start="10.0", host=None):
    number = zlib.crc32(name.encode())
    return f"{start}.{number % 251}.{host or number % 241 + 4}"


def _pem(kind, name):
    return f"-----BEGIN {kind}-----\n{base64.b64encode(name.encode()).decode()}\n-----END {kind}-----\n"


def _certificate(name):
    """Ed25519 signs the same text in the same way every time."""
    key, subject = ed25519.Ed25519PrivateKey.from_private_bytes(bytes(32)), x509.Name.from_rfc4514_string("CN=test")
    life = map(datetime.fromisoformat, ("2020-01-01T00:00:00+00:00", _FUTURE))
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), zlib.crc32(name.encode()), *life)
    return builder.sign(key, None).public_bytes(serialization.Encoding.PEM).decode()


def _networks(hostname):
    return [
        {
            "family": 4,
            "public": public,
            "address": _address(hostname, start, 3),
            "gateway": _address(hostname, start, 2),
        }
        for public, start in ((False, "10.66"), (True, "198.18"))
    ]


def _private_address(inputs):
    return inputs.get("privateAddress") or inputs["login"]["address"]


def _endpoint(inputs):
    first = min(seat["privateAddress"] for seat in inputs["roster"].values() if seat["role"] == "control-plane")
    settings = inputs["settings"]
    host = inputs.get("endpoint") or settings.get("endpoint") or settings.get("virtualIp") or first
    return host if ":" in host else f"{host}:6443"


def _slipway(kind, name, inputs):
    match kind:
        case "index:Identity" | "index:Connection" | "icp:Identity":
            return {"clusterId": "id", "password": "Generated0123456789abcdefghijklm"}
        case "index:Host":
            return {"claim": f"claim-{name}", "hostKeys": {}, "privateAddress": _private_address(inputs)}
        case "index:Cluster":
            made = {"endpoint": _endpoint(inputs), "authorityHash": "sha256:abc", "kubeconfig": KUBECONFIG}
            return made | {"kubeconfigExpires": _FUTURE}
        case "index:Node":
            return {"certificatesExpire": _FUTURE}
        case "index:JoinToken":
            return {"tokenId": "abcdef", "tokenSecret": "0123456789abcdef"}
        case "index:IpsecKey":
            return {"key": f"1+ rfc4106(gcm(aes)) {'ab' * 20} 128", "keyId": 1}
        case "metal:AutoscaledDevices":
            return {"clusterName": name}
        case "icp:Uninstaller":
            return {"claim": "claim"}
        case "icp:Host":
            hop = {"host": inputs["login"]["address"], "port": 22, "user": "root", "hostKey": _HOST_KEY}
            made = {"machine": f"machine-{name}", "hostname": name, "sshdPort": 22, "hostKeys": {}, "route": [hop]}
            return made | {"privateAddress": _private_address(inputs)}
        case "lab:Network":
            return {"lab": "lab", "privateKey": _pem("PRIVATE KEY", name)}
        case "lab:Machine":
            return {"machineId": name, "address": _address(name), "sshPort": 2200, "hostKey": _HOST_KEY}
        case "lab:Balancer":
            return {"endpoint": "127.0.0.1:6443"}
    return {}


def _azure(kind, name, inputs):
    own = {"name": next((inputs[key] for key in _AZURE_NAMES if key in inputs), name)}
    # Identities go in as a list, and come out as a map.
    own |= {"identity": {"type": "UserAssigned"}} if "identity" in inputs else {}
    return own | {
        "PublicIPAddress": {"ipAddress": _address(name, "198.18"), "dnsSettings": {"fqdn": f"{name}.example.net"}},
        "LoadBalancer": {"frontendIPConfigurations": [{"privateIPAddress": "10.0.0.100"}]},
        "NetworkInterface": {"ipConfigurations": [{"privateIPAddress": _address(name)}]},
        "Vault": {"properties": {"tenantId": "tenant", "sku": {"family": "A", "name": "standard"}}},
        "VirtualMachine": {"vmId": f"id-of-{name}"},
        "UserAssignedIdentity": {"clientId": f"client-{name}", "principalId": f"principal-{name}"},
    }.get(kind, {})


def of_resource(type_, name, inputs):
    """Its id and its outputs."""
    package, kind = type_.partition(":")[0], type_.rpartition(":")[2]
    if package == "azure-native":
        group = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/group"
        return group if kind == "ResourceGroup" else f"{group}/providers/{kind}/{name}", _azure(kind, name, inputs)
    made = {}
    if package == "slipway":
        made = _slipway(type_.partition(":")[2], name, inputs)
    elif package == "tls":
        made = {key: _pem("PRIVATE KEY", name) for key in ("privateKeyPem", "privateKeyOpenssh")}
        made |= {key: _certificate(name) for key in ("certPem", "certRequestPem", "publicKeyPem")}
        made |= {"publicKeyOpenssh": f"{_HOST_KEY}\n", "validityEndTime": _FUTURE}
    elif package == "command":
        made = {"stdout": f"slipway-file {base64.b64encode(b'network_type: calico').decode()}"}
    elif kind == "Release":
        made = {"status": {"status": "deployed", "revision": 1}}
    elif package == "kubernetes":
        made = {"metadata": {"name": f"{name}-generated", **inputs.get("metadata", {})}}
    elif kind == "Device":
        return inputs["hostname"], inputs | {"networks": _networks(inputs["hostname"])}
    elif kind == "ReservedIpBlock":
        made = {"cidrNotation": f"{_address(name, '198.19', 8)}/30"}
    elif kind == "Server":
        made = {"ipv4Address": _address(name, "198.18"), "networks": [{"ip": _address(name)}]}
    elif kind == "PrimaryIp":
        made = {"ipAddress": _address(name, "198.18")}
    return str(zlib.crc32(name.encode())), inputs | made


def of_read():
    """The only resource that a stack reads is Calico's DaemonSet."""
    return calico_node("kube-system")


def of_function(token, arguments):
    match token.rpartition(":")[2]:
        case "getClientConfig":
            return {"subscriptionId": SUBSCRIPTION, "tenantId": "tenant", "clientId": "me", "objectId": "me"}
        case "listStorageAccountKeys":
            return {"keys": [{"value": "share-key", "keyName": "key1", "permissions": "Full", "creationTime": ""}]}
        case "getDevice":
            return {"deviceId": arguments["hostname"], "networks": _networks(arguments["hostname"])}
        case "getDeviceBgpNeighbors":
            own = {"addressFamily": 4, "customerAs": 65000, "customerIp": _address(arguments["deviceId"], "10.66", 3)}
            return {"bgpNeighbors": [own | {"peerAs": 65530, "peerIps": ["169.254.255.1"], "multihop": True}]}
    raise AssertionError(f"no answer for {token}")
