"""Planting secrets in the settings, and all that a stack then shows without encryption.

Each secret has a twin of the same form. What a stack shows may not differ between the two, whatever became of them.
"""

import datetime
import functools
import json
import pathlib
import random
import re
import uuid
from unittest import mock

import pulumi
import pyrage
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from google.protobuf.json_format import MessageToDict
from pydantic import SecretStr

from slipway.components import stack
from slipway.components.configuration import SecretInput
from slipway.lab.fakes.plugins import tls
from slipway.maps import merged
from slipway.provider.runtime import secret_outputs, wire
from slipway.settings.core import introspection, loader, secret_rules
from tests.support import addressing, bootkube, mocks
from tests.support.text import stacks
from tests.support.text.places import ITEM, KEY, Place, places

_FILES = {
    "map": "{}",
    "object": "{apiVersion: v1, kind: ConfigMap, metadata: {name: from-file}}",
    "policy": "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: None}]}",
}


@functools.cache
def _authority():
    key, name = ed25519.Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=test")
    life = [datetime.datetime(year, 1, 1, tzinfo=datetime.UTC) for year in (2020, 2099)]
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, *life)
    return key, draft


class Word(dict):
    """The parts of one secret. Those that take work are made on demand."""

    def __init__(self, number, twin):
        self.chance = chance = random.Random(f"{number} {twin}")
        word, small = "".join(chance.choices("bcdfghjkqvwxz", k=10)), 2 * (number % 100) + twin + 20
        identifier = uuid.UUID(int=chance.getrandbits(128), version=4)
        super().__init__(low=word, mixed=word.title(), n=small, twin=twin, uuid=identifier, hex=identifier.hex)

    def __missing__(self, name):
        key = ed25519.Ed25519PrivateKey.from_private_bytes(self.chance.randbytes(32)).public_key()
        if name == "ssh":
            return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()
        if name == "age":
            return str(pyrage.x25519.Identity.generate().to_public())
        if name == "pem":
            signer, draft = _authority()
            draft = draft.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            draft = draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
            return draft.sign(signer, None).public_bytes(serialization.Encoding.PEM).decode()
        # Only its name is the secret.
        path = pathlib.Path(f"{self['low']}-{name}.yaml")
        path.write_text(_FILES.get(name) or _certificate())
        return str(path)


@functools.cache
def _certificate():
    return Word(0, 0)["pem"]


# Those that validators rewrite come first.
FORMS = (
    "export {mixed}='é\"'\r\necho {low}\r\n",
    "https://{mixed}.example.test/{mixed}/",
    "https://{mixed}.example.test:6443",
    "k={mixed}:noschedule",
    "--set=podLabels.a={mixed}",
    " {mixed}.example.test ",
    "{mixed}",
    "{low}",
    "/srv/{low}",
    "{low}.example.test/{low}:1.0.0",
    "ibmcom/{low}:3.1.2",
    "io.containerd.{low}.v2",
    "192.0.2.{n}",
    "198.51.{n}.0/28",
    "{n}D",
    "{n}m",
    "{n}Gi",
    "{n}/tcp",
    "2.1.{n}",
    "3.{twin}",
    "060{twin}",
    "{n}",
    "{uuid}",
    "{hex}{hex}",
    "ubuntu_{n}_04",
    "{low:.2}",
    "https://{low}.example.test/{low}.tar.gz",
    "{low}={low}",
    "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: inline, labels: {{a: {low}}}}}, data: {{a: {low}}}}}",
    *(f"{{{name}}}" for name in ("ssh", "age", "pem", *_FILES, "pemfile")),
)


_LOGIN = {"username": "u", "password": "p"}
_REGISTRIES = {
    "registries": {"r.test": _LOGIN},
    "mirrors": {"registries": {"docker.io": {"url": "https://mirror.test", **_LOGIN}}},
}
_FILE_LOGIN = {"username": "u", "passwordFile": "plain"}
_FROM_FILES = {
    "files": {"/etc/note": {"content": None, "file": "plain"}},
    "containerd": {"runtimes": {"gvisor": {"type": "io.containerd.runsc.v1", "overhead": {"memory": "1Gi"}}}},
}
"""`plain` is a file in the working folder."""
_DOWNLOAD = {"url": "https://files.test/icp.tar.gz", **_LOGIN}
_HOSTS = r"cluster\.(name|.*[eE]ndpoint|virtualIp)|nodes\.\*\.(.*[aA]ddress|labels|taints)|bgp"


def _extended(name, where=None, **more):
    pattern, sections = stacks.STACKS[name]
    return where or pattern, {name: part for name, part in merged(sections, more).items() if part is not None}


STACKS = stacks.STACKS | {
    "own": _extended("own", cluster=_REGISTRIES, backup={"recipients": [stacks._RECIPIENT]}),
    "metal": _extended(
        "metal",
        rf"{_HOSTS}|cluster\.(mirrors\.k|proxy|kubelet|sysctls)|pools\.\*\.(labels|taints|kubelet|sysctls)|metal|autoscaler",
    ),
    "metal-pool": _extended(
        "metal", r"(pools|nodes\.\*\.metal)", pools={"burst": {"min": None, "max": None, "count": 1}}, autoscaler=None
    ),
    "server-pool": _extended(
        "own", r"pools\.\*\.ssh", pools={"alike": {"ssh": stacks._LOGIN}}, nodes={"w-1": {"pool": "alike"}}
    ),
    "azure": _extended("azure", rf"{_HOSTS}|azure|pools\.\*\.(labels|taints|kubelet|sysctls)"),
    "lab": _extended("lab", rf"lab|{_HOSTS}|cluster\.mirrors\.k", lab={"machines": {"cp": {"vm": {}}}}),
    "calico": _extended(
        "calico", rf"calico|{_HOSTS}", calico={"bgp": {"peers": {"tor": {"passwordSecret": {"name": "n", "key": "k"}}}}}
    ),
    "cilium": _extended(
        "cilium",
        rf"cilium|{_HOSTS}",
        cilium={"kubeProxy": {"replace": True}, "etcd": {}, "waitForControlPlanes": {"count": 1}},
        loadBalancer=addressing.POOL,
    ),
    "metallb": _extended("metallb", rf"loadBalancer|{_HOSTS}", cluster={"network": "none"}, bgp=stacks._BGP),
    "kube-vip": (rf"loadBalancer|{_HOSTS}", addressing.own(loadBalancer={**addressing.POOL, "speaker": "kube-vip"})),
    "icp": _extended(
        "icp", r"icp|(nodes\.\*\.)?ssh(?!.*File)|nodes\.\*\..*[aA]ddress", icp={"docker": {"bundle": _DOWNLOAD}}
    ),
    "icp-tarball": _extended("icp", r"icp\.tarball", icp={"tarball": _DOWNLOAD, "registry": None}),
    "files": _extended(
        "own",
        r".*\.(files\.\*\.file|passwordFile|overhead)",
        cluster=_FROM_FILES
        | {"registries": {"r.test": _FILE_LOGIN}, "mirrors": {"registries": {"docker.io": _FILE_LOGIN}}},
        nodes={"cp-1": _FROM_FILES},
    ),
    "bootkube-aws": (
        "bootkube.mao",
        {
            "bootkube": bootkube.SECTION
            | {"mao": {"provider": "aws", "clusterId": "c", "image": "i", "region": "r", "availabilityZone": "z"}}
        },
    ),
}
"""With the patterns of the places that are planted in each. Add-ons use some settings of the cluster and its nodes."""


def path_of(place):
    return tuple(0 if part == ITEM else part for part in place.path)


def _has_short_form(path):
    """Whether a lone text may stand for the section or the list at this path."""
    sections = Place(path, str).put({}, "text")
    return not any(issue.message.startswith("must be a map") for issue in loader.read(sections).issues)


@functools.cache
def secret_places():
    """Each place for a text, and each section that a lone text stands for. Keys cannot be encrypted."""
    leaves = [
        each for each in places() if KEY not in each.path and introspection.bare(each.annotation) is not SecretStr
    ]
    sections = {each.path[:length] for each in places() for length in range(1, len(each.path))}
    models = sorted(path for path in sections if introspection.fields(introspection.type_at(path_of(Place(path, str)))))
    return [*leaves, *(Place(path, str) for path in models if _has_short_form(path))]


def put(place, sections, text):
    """`Place.put` copies through JSON, which drops marks."""
    marked = dict(secret_rules.by_path(sections))
    edited = place.put(sections, SecretInput(text))
    for path, secret in marked.items():
        holder = functools.reduce(lambda value, key: value[key], path[:-1], edited)
        holder[path[-1]] = holder[path[-1]] if isinstance(holder[path[-1]], SecretInput) else secret
    return edited


def planted(place, pair, form, number):
    """Both twins, if both stacks stay valid."""
    texts = [form.format_map(Word(number, twin)) for twin in (0, 1)]
    if not place.admits(texts[0]):
        return None
    try:
        edited = [put(place, sections, text) for sections, text in zip(pair, texts, strict=True)]
    except (TypeError, AttributeError):  # a short form is in the way
        return None
    if not set(dict(secret_rules.by_path(pair[0]))) < set(dict(secret_rules.by_path(edited[0]))):
        return None  # it has taken another secret's place
    return edited if all(loader._read(each, (), ()).settings for each in edited) else None


class _Mocks(stacks._Mocks):
    """Fakes of the plugins, but for the fake of pulumi-tls."""

    def new_resource(self, args):
        args.inputs = mocks.revealed(args.inputs)
        if args.typ in tls.HANDLERS:
            return args.name, bootkube._issued(args.typ, args.name, json.dumps(args.inputs, sort_keys=True))
        return super().new_resource(args)


def _leaves(value, path):
    if mocks.is_secret(value):
        yield path, "[secret]"
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}.{key}")
    else:
        yield path, str(value)


class _SecretsMonitor(mocks.Monitor):
    def respond(self, request):
        """Makes those outputs secret that our provider, the engine or another plugin would."""
        response, given = super().respond(request), MessageToDict(request.object)
        made = MessageToDict(response.object)
        if request.type.startswith("slipway:"):
            made = MessageToDict(secret_outputs.encode(made, str, request.object))
        made |= {name: given[name] for name in made.keys() & given.keys() if mocks.revealed(given[name]) == made[name]}
        made |= {name: wire.secret(made[name]) for name in request.additionalSecretOutputs if name in made}
        response.object.update(made)
        return response


def shown(sections):
    """Pairs of a place and what anyone can read there: resources' names, ids and inputs, and the stack's outputs."""
    settings = loader.read(sections).require()

    def program():
        pulumi.CustomResource("test:index:Outputs", "stack", stack.build(settings))

    with mock.patch("urllib.request.urlopen", side_effect=AssertionError("nothing may be downloaded")):
        graph = mocks.declare(program, _Mocks(""), monitor_class=_SecretsMonitor)
    return {pair for name, each in graph.items() for pair in _leaves([each.inputs, each.request.importId], name)}


def pairs(name):
    """As few pairs of twin stacks as hold each place that this stack takes a secret in, with those places."""
    where, base = STACKS[name]
    left = {
        number: place
        for number, place in enumerate(secret_places())
        if re.match(where, str(place)) and not secret_rules.why_plain(path_of(place))
    }
    while left:
        pair, held = [base, base], []
        for number, place in list(left.items()):
            if edited := next(filter(None, (planted(place, pair, form, number) for form in FORMS)), None):
                pair = edited
                held.append(left.pop(number))
            elif not held:  # no other secret is in its way
                del left[number]
        if held:
            yield pair, held
