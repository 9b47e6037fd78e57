"""Our scripts and `slipway etcd`'s procedure on three real etcd members, whose databases really fill."""

import asyncio
import json
import subprocess
import tarfile

import pytest

from slipway.errors import SlipwayError
from slipway.lab.core import debian
from slipway.provider.kubeadm.etcd_care import Etcd
from tests.support.apiserver import eventually, free_port
from tests.support.bash_host import Host

QUOTA = 4 * 2**20
STORAGE = {"endpoint": "http://s3.test", "bucket": "b", "prefix": "p", "region": "r", "cluster_id": "c"}
STORAGE |= {"access_key": "a", "secret_key": "s", "proxy_http": "", "proxy_https": "", "proxy_bypass": ""}
FAKE_BUCKET = """
[[ $* != *--upload-file* ]] || basename "${@: -1}" >>uploads
printf '<ListBucketResult>%s</ListBucketResult>200' "$(sed 's|.*|<Key>p/&</Key>|' uploads 2>/dev/null)"
"""


class Member:
    """A real etcd without TLS, with a folder for its host. It takes the place of a `Remote`."""

    def __init__(self, name, folder, scripts):
        self.name, self.host, self.scripts = name, Host(folder), scripts
        self.url, self.peer_url = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.programs = debian.artifacts(print) / "etcd/usr/bin"
        plain = 'set -- "${@//https:\\/\\/127.0.0.1:2379/' + self.url + '}"\nkept=()\n'
        plain += 'while (($#)); do case $1 in --cacert|--cert|--key) shift;; *) kept+=("$1");; esac; shift; done\n'
        self.host.program("etcdctl", f'{plain}exec {self.programs}/etcdctl "${{kept[@]}}"')
        bucket = f"if [[ $* == *s3.test* ]]; then {FAKE_BUCKET} exit; fi\n"
        self.host.program("curl", f'{bucket}{plain}exec /usr/bin/curl "${{kept[@]}}"')
        self.host.program("age", "cat")
        self.host.write("etc/kubernetes/manifests/kube-apiserver.yaml", " image: kube-apiserver:v1.34.3")
        keys = [f"{name}.{part}" for name in ("ca", "front-proxy-ca", "etcd/ca") for part in ("crt", "key")]
        for path in (*(f"pki/{key}" for key in (*keys, "sa.key", "sa.pub")), "encryption/config.json"):
            self.host.write(f"etc/kubernetes/{path}")
        (self.host / "var/lib/slipway").mkdir(parents=True)

    def start(self, members, quota=QUOTA):
        flags = {
            "name": self.name,
            "data-dir": self.host / "var/lib/etcd",
            "listen-client-urls": self.url,
            "advertise-client-urls": self.url,
            "listen-peer-urls": self.peer_url,
            "initial-advertise-peer-urls": self.peer_url,
            "initial-cluster": ",".join(f"{each.name}={each.peer_url}" for each in members),
            "quota-backend-bytes": quota,
            "unsafe-no-fsync": "true",
            "election-timeout": 2500,
        }
        command = [self.programs / "etcd", *(f"--{name}={value}" for name, value in flags.items())]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def etcdctl(self, *arguments, stdin=""):
        command = [self.programs / "etcdctl", f"--endpoints={self.url}", *arguments]
        return subprocess.run(command, input=stdin, text=True, capture_output=True)

    def fill(self, key):
        for number in range(100):
            if "space exceeded" in self.etcdctl("put", key.format(number), stdin="x" * 500_000).stderr:
                return
        pytest.fail("etcd has not filled")

    async def run(self, script, limit=0, **values):
        self.scripts.append(f"{script} {self.name}")
        return await asyncio.to_thread(self.host.run, script, values)


@pytest.fixture
def members(tmp_path):
    scripts = []
    made = [Member(f"cp-{n}", tmp_path / str(n), scripts) for n in (1, 2, 3)]
    for member in made:
        member.start(made)
    try:
        eventually(lambda: all(member.etcdctl("put", "kept", "yes").returncode == 0 for member in made))
        yield made
    finally:
        for member in made:
            member.stop()


def care(members):
    return Etcd({member.name: member for member in members}, print)


def test_a_full_database_is_seen_backed_up_and_recovered_with_the_leader_last(members):
    first = members[0]
    first.etcdctl("--endpoints", ",".join(each.url for each in members), "move-leader", own_id(first))
    first.fill("history")
    facts, silent = asyncio.run(care(members).observe())
    assert not silent
    assert [(each.alarms, each.quota, each.is_leader) for each in facts.values()] == [
        ({"NOSPACE"}, QUOTA, name == "cp-1") for name in facts
    ]
    assert all(member.healthy for member in facts["cp-2"].members)

    # The fake `age` hands the archive on, and the script deletes its file once that is stored.
    for member in members:
        member.host.program("age", "tee archive.tar.gz")
        member.host.run("scheduled-backup", {"about": "{}", "recipients": ["r"], "interval": 60, "keep": 2, **STORAGE})
    assert [member.name for member in members if (member.host / "uploads").exists()] == ["cp-1"]
    with tarfile.open(first.host / "archive.tar.gz") as archive:
        assert archive.getmember("etcd.db").size > QUOTA * 0.8

    assert asyncio.run(care(members).recover(lambda: 0)) is False
    turns = [each.split()[1] for each in first.scripts if each.startswith("etcd-defrag")]
    assert turns[:3] == ["cp-2", "cp-3", "cp-1"]
    assert first.etcdctl("put", "new", "value").returncode == 0
    assert first.etcdctl("get", "kept", "--print-value-only").stdout == "yes\n"
    assert all(each.fullness < 0.5 and not each.alarms for each in asyncio.run(care(members).observe())[0].values())


def own_id(member):
    (answer,) = json.loads(member.etcdctl("endpoint", "status", "--write-out=json").stdout)
    return f"{answer['Status']['header']['member_id']:x}"


def test_live_data_keeps_the_alarm_and_a_dead_member_stops_a_defrag_but_not_a_recovery(members):
    first, _, last = members
    first.fill("/registry/events/default/{}")
    # Much of a file this small is free pages. With a third of the quota, the live data alone fills it.
    for member in members:
        member.process.terminate()
    for member in members:
        member.process.wait()
        member.start(members, QUOTA // 3)
    eventually(lambda: all(member.etcdctl("get", "kept").returncode == 0 for member in members))
    with pytest.raises(SlipwayError, match=r"(?s)most numerous objects are: \d+ events.*quota-backend-bytes"):
        asyncio.run(care(members).recover(lambda: 0))
    assert "NOSPACE" in first.etcdctl("alarm", "list").stdout

    assert first.etcdctl("del", "--prefix", "/registry/events/").returncode == 0
    first.etcdctl("--endpoints", ",".join(each.url for each in members), "move-leader", own_id(first))
    last.stop()
    first.scripts.clear()
    with pytest.raises(SlipwayError, match="unhealthy or out of reach: cp-3"):
        asyncio.run(care(members).defragment())
    assert not any(each.startswith("etcd-defrag") for each in first.scripts)
    asyncio.run(care(members).recover(lambda: 0))
    assert first.etcdctl("put", "new", "value").returncode == 0
