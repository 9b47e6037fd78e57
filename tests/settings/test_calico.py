import pytest

from slipway.settings.calico import Calico, bird_template
from slipway.settings.core import loader
from tests.support.addressing import POOL, RACKS, TEMPLATE, existing, own

OLD = TEMPLATE.read_text()
NEW = """\
{{- range $config.Peers}}
protocol bgp {{.Name}} from bgp_template {
{{- if .TTLSecurity}}
  multihop;
{{- end}}
  neighbor {{.IP}} as {{.ASNumber}};
}
{{- end}}
"""
LOOPBACK = {"bgp": RACKS, "loadBalancer": {**POOL, "mode": "loopback"}}


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        (own(calico={"encapsulation": "geneve"}), "'geneve' is not known"),
        (own(calico={"attach": "operator"}), "has no Calico yet"),
        (existing(calico={"attach": "manifest", "mtu": 1400}), "calico.mtu: has no effect"),
        (existing(calico={"attach": "manifest", "version": "v3.25.0"}, bgp=RACKS), "only from 3.26"),
        (own(calico={"version": "v3.27.5"}), "only from 3.28"),
        (own(calico={"version": "v3.32.0"}, bgp=RACKS, loadBalancer=POOL), "use v3.32.1 or later"),
        (own(calico={"namespace": "calico-system"}), "cannot run there"),
        ({"kubeconfig": {"file": "x"}, "calico": {}}, "kubeconfig.podCidr: is missing"),
        ({"calico": {}}, "cluster: is missing"),
        (own(calico={"ipPools": {"a": "10.0.0.0/16"}}), "is not inside the pod network"),
        (own(calico={"ipPools": {"a": "10.244.0.0/27"}}), "a /26 does not fit"),
        (own(calico={"ipPools": {"a": "10.244.0.0/17", "b": "10.244.1.0/24"}}), "overlaps the pool a"),
        (own(calico={"nodeAddressAutodetection": {"interface": "eth.*", "firstFound": True}}), "keep one"),
        (own(calico={"values": {"installation": {"calicoNetwork": {"mtu": 1400}}}}), "use `calico.mtu`"),
        (own(calico={"values": {"apiServer": {"enabled": False}}}), "contradicts `calico.apiVersion`"),
        (own(calico={"encapsulation": "none", "bgp": {"nodeToNodeMesh": False}}), "nothing would carry pod routes"),
        (own(calico={"bgp": {"peers": {"tor-c": {}}}}, bgp=RACKS), "is not one of `bgp.peers` (tor-a, tor-b)"),
        (own(calico={"bgp": {"peers": {"tor-a": {"reachableBy": "192.0.2.9"}}}}, bgp=RACKS), "tor-a.multihop"),
        (own(calico={"bgp": {"importRoutes": ["10.0.0.0/33"]}}, bgp=RACKS), "importRoutes"),
        (
            own(calico={"bgp": {"importRoutes": "10.0.0.0/8"}}, bgp=RACKS, loadBalancer={**POOL, "speaker": "metallb"}),
            "would both speak",
        ),
        (existing(calico={"bgp": {"perNode": True}}, bgp=RACKS), "list them in `nodes`"),
        (own(calico={}, **LOOPBACK), "would undo the patch"),
        (existing(calico={"attach": "manifest"}, **LOOPBACK), "calico.version: is missing"),
        (existing(calico={"attach": "manifest", "birdTemplate": "nowhere"}, **LOOPBACK), "cannot read nowhere"),
        (
            existing(
                calico={"attach": "manifest", "birdTemplate": str(TEMPLATE.parent / "chart/Chart.yaml")}, **LOOPBACK
            ),
            "manifest",
        ),
        (existing(calico={"attach": "manifest", "birdTemplate": "https://example.net/a"}, **LOOPBACK), "| sha256sum"),
        (existing(calico={"attach": "manifest", "version": "v3.99.0"}, **LOOPBACK), "| sha256sum"),
        (existing(calico={"attach": "manifest", "birdTemplate": "x"}), "has no effect without"),
    ],
)
def test_one_mistake_gives_one_fault(sections, words):
    (issue,) = loader.read(sections).errors
    assert words in str(issue)


@pytest.mark.parametrize(
    ("calico", "others", "expected"),
    [
        ({}, {}, []),
        ({"version": "v3.27.0"}, {"nodes": {"b1": {"asn": 65002}}}, []),
        ({"version": "v3.26.4"}, {}, ["lose connections"]),
        ({"version": "v3.26.4"}, {"nodes": {"b1": {"asn": 65002}}}, ["lose connections", "share a network"]),
        ({"version": "v3.26.4"}, LOOPBACK, []),
        ({"version": "v3.26.4", "bgp": {"nodeToNodeMesh": False}}, {}, []),
        ({"version": "v3.25.0", "bgp": {"announcePods": True}}, LOOPBACK, ["accept every route", "lose connections"]),
        ({"bgp": {"announcePods": True}}, {"kubeconfig": "file"}, ["kubeconfig.podCidr: is missing"]),
    ],
)
def test_a_warning_says_what_the_filters_of_an_attached_calico_cannot_do(calico, others, expected):
    result = loader.read(existing(calico={"attach": "manifest", **calico}, bgp=RACKS, loadBalancer=POOL) | others)
    assert not result.errors
    assert all(words in str(issue) for words, issue in zip(expected, result.warnings, strict=True))


@pytest.mark.parametrize(("stock", "opening", "address"), [(OLD, "Global_", "$data.ip"), (NEW, "{{.Name}}", ".IP")])
def test_adapting_adds_three_lines_and_changes_no_other(stock, opening, address):
    lines = bird_template.adapt(stock).splitlines()
    start = next(index for index, line in enumerate(lines) if opening in line) + 1
    assert lines[start] == "{{- if eq " + address + ' "127.0.0.1"}}'
    assert lines[start + 1].startswith("  passive on;")
    assert lines[:start] + lines[start + 3 :] == stock.splitlines()


def test_a_template_saved_on_windows_gives_the_same():
    assert bird_template.adapt("\ufeff" + OLD.replace("\n", "\r\n")) == bird_template.adapt(OLD)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "form that Slipway knows"),
        ("<html>Not found</html>", "form that Slipway knows"),
        (OLD + NEW, "form that Slipway knows"),
        (OLD.replace("$data.ip", "$data.address", 1), "form that Slipway knows"),
        (OLD[: OLD.index("  neighbor")], "form that Slipway knows"),
        (OLD[: OLD.index("{{end}}")] + "{{end}}\n{{if .More}}", "form that Slipway knows"),
        (bird_template.adapt(OLD), "already has a rule"),
        ('include "bird6_ipam.cfg";\n' + OLD, "IPv6"),
    ],
)
def test_any_other_template_is_refused(text, words):
    with pytest.raises(ValueError, match=words):
        bird_template.adapt(text)


def test_the_stock_template_is_that_of_the_version():
    assert "/calico/v3.28.1/confd/" in bird_template.location(Calico(attach="manifest", version="3.28.1"))


@pytest.mark.parametrize(
    ("calico", "others", "refused"),
    [
        ({}, {"bgp": {"peers": RACKS["peers"]}}, True),
        ({}, {"bgp": {"asn": None, "peers": RACKS["peers"]}}, True),
        ({}, {"loadBalancer": {**POOL, "speaker": "calico"}}, True),
        ({"bgp": {"nodeToNodeMesh": False}}, {}, True),
        ({}, {"bgp": RACKS | {"asn": 65000}}, False),
        ({}, {"loadBalancer": POOL}, False),
        ({}, {"bgp": {"peers": RACKS["peers"]}, "loadBalancer": {**POOL, "speaker": "metallb"}}, False),
    ],
)
def test_attaching_is_refused_where_it_would_write_the_default_as_number(calico, others, refused):
    result = loader.read(existing(calico={"attach": "operator", **calico}, **others))
    assert [(issue.path, "64512" in issue.message) for issue in result.errors] == [(("bgp", "asn"), True)] * refused


def test_a_patch_release_has_the_checksum_of_the_last_change_in_its_minor():
    def checksum(version, **more):
        return bird_template.checksum(Calico(attach="manifest", version=version, **more))

    assert checksum("v3.30.0") == checksum("3.30.1") != checksum("v3.30.2") == checksum("v3.30.99")
    assert checksum("v3.30.2", bird_template="https://example.net/a") is None
    assert checksum("v3.30.2", bird_template_sha256="a" * 64) == "a" * 64


def test_every_route_of_either_family_can_be_imported():
    assert Calico.model_validate({"bgp": {"importRoutes": ["0.0.0.0/0", "::/0"]}}).bgp.import_routes[1] == "::/0"
