import pytest

from slipway.errors import SlipwayError
from slipway.provider.kubeadm.add_ons.corefile import edited

THEIRS = """\
# forward . nowhere {
import extra/*.server
lab.example:53 {
    template IN A {
        answer "{{ .Name } 60 IN A 192.0.2.9"
    }
    forward . 192.0.2.9
}
dns://.:53 {
    # forward . 8.8.8.8
    forward consul 192.0.2.8
    forward . /etc/resolv.conf { # the hosts'
       max_concurrent 1000
    }
}
"""
SERVERS = {".": ["192.0.2.1", "[2001:db8::1]:54"], "corp.example": ["192.0.2.2"], "10.in-addr.arpa": ["192.0.2.3"]}


def test_only_the_servers_change_and_undoing_gives_the_users_text_back():
    text = edited(THEIRS, SERVERS, [])
    assert text.startswith(THEIRS.replace("/etc/resolv.conf", "192.0.2.1 [2001:db8::1]:54"))
    assert "\ncorp.example:53 {\n    errors\n    prometheus :9153\n    forward . 192.0.2.2\n" in text
    assert edited(text, SERVERS, SERVERS) == text
    assert edited(text, {}, SERVERS) == THEIRS


def test_a_domain_that_the_user_had_written_is_not_served_twice():
    text = edited(THEIRS.replace("lab.example:53", "Lab.Example."), {"lab.example": ["192.0.2.2"]}, [])
    assert (text.lower().count("lab.example"), "192.0.2.9" in text, "import extra" in text) == (1, False, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [(". {\n    whoami\n}\n", "has no `forward .`"), ("a,\ncorp.example {\n}\n", "in one block with other zones")],
)
def test_a_corefile_that_cannot_take_the_settings_is_refused(text, words):
    with pytest.raises(SlipwayError, match=words):
        edited(text, SERVERS, [])
