"""Our scripts and `slipway etcd`'s procedure on three real etcd members, whose databases really fill."""

import asyncio
import json
import re
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from slipway.errors import SlipwayError
from slipway.lab.core import debian
from slipway.provider.kubeadm.etcd_care import Etcd
from tests.support.apiserver import eventually, free_port
from tests.support.bash_host import Host

QUOTA = 4 * 2**20
MANIFEST = "etc/kubernetes/manifests/etcd.yaml"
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
        self.host.program("etcdutl", f'exec {self.programs}/etcdutl "$@"')
        self.host.write(MANIFEST, "    - etcd\n    - --name=x\n    - --quota-backend-bytes=1\n")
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
        running = asyncio.to_thread(self.host.run, script, values)
        if script == "etcd-quota":
            return (await asyncio.gather(running, asyncio.to_thread(self._act_as_kubelet)))[0]
        return await running

    def _act_as_kubelet(self):
        flag = r"    - etcd\n    - --quota-backend-bytes=(\d+)\n    - --name=x\n"
        quota = eventually(lambda: re.fullmatch(flag, (self.host / MANIFEST).read_text()))[1]
        self.stop()
        self.start([self], quota)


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


def test_a_restore_clears_the_alarm_that_its_archive_brings(tmp_path):
    member = Member("cp-1", tmp_path, [])
    host, data = member.host, tmp_path / "var/lib/etcd"
    member.start([member])
    try:
        eventually(lambda: member.etcdctl("put", "kept", "yes").returncode == 0)
        member.fill("history")
        # The fake tar stores the archive, since the test reads a script's output as text.
        host.program("tar", '[[ $1 != --create ]] || exec /bin/tar "$@" >archive.tar.gz\nexec /bin/tar "$@"')
        host.run("archive", {"about": "{}"})
        member.stop()
        shutil.rmtree(data)
        write = "etcdctl --endpoints https://127.0.0.1:2379 put a b"
        host.write("var/lib/kubelet/config.yaml")
        host.program("kubeadm", f"touch began; for _ in {{1..60}}; do {write} && exit; sleep 0.5; done; false")
        values = dict.fromkeys(["version", "config", "encryption", "restored"], "") | {
            "name": "cp-1",
            "address": "127.0.0.1",
        }
        values |= {"archive": str(host / "archive.tar.gz"), "endpoint": f"127.0.0.1:{free_port()}"}
        with ThreadPoolExecutor() as threads:
            restoring = threads.submit(host.run, "init", values)
            eventually(lambda: restoring.done() or (host / "began").exists())
            member.start([member])
            restoring.result()
        assert member.etcdctl("get", "kept", "--print-value-only").stdout == "yes\n"
    finally:
        member.stop()


def own_id(member):
    (answer,) = json.loads(member.etcdctl("endpoint", "status", "--write-out=json").stdout)
    return f"{answer['Status']['header']['member_id']:x}"


@pytest.mark.slow
def test_live_data_needs_a_larger_quota_and_a_dead_member_stops_only_a_defrag(members):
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

    first.etcdctl("--endpoints", ",".join(each.url for each in members), "move-leader", own_id(first))
    last.stop()
    first.scripts.clear()
    with pytest.raises(SlipwayError, match="unhealthy or out of reach: cp-3"):
        asyncio.run(care(members).defragment())
    assert not any(each.startswith("etcd-defrag") for each in first.scripts)
    assert asyncio.run(care(members).recover(lambda: 2 * QUOTA)) is True
    assert [each for each in first.scripts if "quota" in each] == ["etcd-quota cp-2", "etcd-quota cp-1"]
    assert first.etcdctl("put", "new", "value").returncode == 0
