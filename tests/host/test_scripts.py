"""Our shell in a real bash. Package managers are fakes that record their calls."""

import hashlib
import hmac
import pathlib
import re
import subprocess

import pytest

from slipway.host import shell
from tests.support.bash_host import Host

SCRIPTS = pathlib.Path(shell.__file__).parent / "scripts"
NASTY = ["it's", 'a "b"', "$(touch hacked)", "`touch hacked`", "two\nlines", "", "{{ x }}", "} ; touch hacked", "é\\"]


def bash(script, folder, **programs):
    for name, body in programs.items():
        (folder / name.replace("_", "-")).write_text(f'#!/bin/bash\necho "{name} $*" >>{folder}/calls\n{body}\n')
        (folder / name.replace("_", "-")).chmod(0o755)
    (folder / "calls").touch()
    done = subprocess.run(
        ["bash", "-s"],
        input=script,
        text=True,
        capture_output=True,
        cwd=folder,
        env={"PATH": f"{folder}:/usr/bin:/bin"},
    )
    return done, (folder / "calls").read_text().splitlines()


def with_body(monkeypatch, body, **values):
    monkeypatch.setattr(shell, "_source", lambda name: body)
    return shell.compose("test", values)


def test_values_stay_text(tmp_path, monkeypatch):
    script = with_body(monkeypatch, """printf '%s\\0' "$one" "${many[@]}" """, one=NASTY[2], many=NASTY)
    assert bash(script, tmp_path)[0].stdout.split("\0")[:-1] == [NASTY[2], *NASTY]
    assert not (tmp_path / "hacked").exists()


def test_a_script_that_is_cut_off_does_nothing(tmp_path, monkeypatch):
    script = with_body(monkeypatch, "touch ran\necho more")
    assert bash(script[: script.index("more")], tmp_path)[0].returncode
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("key", [b"k", bytes(range(64)), b"long\n\\" * 30])
def test_the_hmac_that_signs_backups_is_right(tmp_path, key):
    functions = (SCRIPTS / "lib/s3.sh").read_text().partition("\n\n")[2]
    done, _ = bash(f"{functions}\nhmac {key.hex()} $'two\\nlines'", tmp_path)
    assert done.stdout.strip() == hmac.new(key, b"two\nlines", "sha256").hexdigest()


def packages(command):
    return f". {SCRIPTS}/lib/base.sh\ncd - >&2\nstate=$PWD\nsync() {{ :; }}\n. {SCRIPTS}/lib/packages.sh\n{command}"


def test_debian_installs_only_what_is_missing_and_waits_for_the_lock(tmp_path):
    locked_once = "[ -e seen ] || { touch seen; echo 'E: Could not get lock /var/lib/apt/lists/lock'; exit 100; }"
    installed = '[ "${@: -1}" = curl ] && printf installed'
    done, calls = bash(
        packages("install_debian curl bird2"), tmp_path, dpkg_query=installed, dpkg="", apt_get=locked_once, sleep=""
    )
    assert done.returncode == 0
    assert [call.split()[1] for call in calls if call.startswith("apt_get")] == ["update", "update", "install"]
    assert calls[-1].endswith("--force-confold bird2")


def test_debian_does_not_retry_another_failure(tmp_path):
    done, calls = bash(
        packages("install_debian x"), tmp_path, dpkg_query="", dpkg="", apt_get="echo 'E: no space'; exit 100"
    )
    assert (done.returncode, done.stdout.strip()) == (1, "E: no space")
    assert sum(call.startswith("apt_get") for call in calls) == 1


@pytest.mark.parametrize(
    ("offered", "added"),
    [("echo offered:it", False), ("[ ! -e epel ] || echo offered:it", True)],
    ids=["mirrored", "stock"],
)
def test_rhel_adds_dockers_and_epels_repositories_only_if_it_must(tmp_path, offered, added):
    dnf = f'if [ "$2" = repoquery ]; then {offered}\nelif [ "$3" = epel-release ]; then touch epel; fi'
    done, calls = bash(packages("install_rhel tar containerd.io bird"), tmp_path, rpm='[ "${@: -1}" = tar ]', dnf=dnf)
    assert done.returncode == 0
    assert any("docker-ce.repo" in call for call in calls) == added
    assert any("epel-release" in call for call in calls) == added
    assert (
        calls[-1]
        == "dnf install --assumeyes --setopt install_weak_deps=False containerd.io bird --setopt exit_on_lock=True"
    )


@pytest.mark.parametrize(
    ("damaged", "left"),
    [("", "kubeadm kubectl kubelet"), ("kubelet", "kubeadm kubectl"), ("kubeadm", "kubectl.part kubelet.part")],
)
def test_a_binary_is_installed_only_if_it_and_those_before_it_match_their_checksums(tmp_path, damaged, left):
    for name in ("kubeadm", "kubectl", "kubelet"):
        (tmp_path / f"m-{name}").write_text("other" if name == damaged else name)
        (tmp_path / f"m-{name}.sha256").write_text(hashlib.sha256(name.encode()).hexdigest())
    values = {"version": "1.34.3", "url": "m", "proxy_http": "", "proxy_https": "", "proxy_bypass": ""}
    script = shell.compose("binaries", values)
    for real in ("/opt/slipway", "/run/slipway", "/var/log"):
        script = script.replace(real, str(tmp_path / real[1:4]))
    (tmp_path / "var").mkdir()
    (tmp_path / "opt/bin").mkdir(parents=True)
    curl = f"for a; do case $a in m/*) f={tmp_path}/m-${{a#m/}};; esac; done\n"
    curl += 'if [[ $a == *.part ]]; then cp "$f" "$a"; else cat "$f"; fi'
    (tmp_path / "opt/bin/curl").symlink_to(tmp_path / "curl")
    done, _ = bash(script, tmp_path, curl=curl)
    assert (f"m/{damaged} does not match its checksum" in done.stderr) == bool(damaged) == bool(done.returncode)
    present = sorted(path.name for path in (tmp_path / "opt/v1.34.3/bin").iterdir())
    assert present == left.split()


def test_a_cause_that_fails_all_downloads_is_told_once(tmp_path):
    host = Host(tmp_path)
    host.program("curl", "echo 'curl: (60) SSL certificate problem' >&2; exit 60")
    said = host.run(
        "binaries",
        {"version": "1.34.3", "url": "m"} | dict.fromkeys(["proxy_http", "proxy_https", "proxy_bypass"], ""),
        ok=False,
    )
    causes = [line for line in said.splitlines() if line.startswith(("curl: ", "error: "))]
    assert causes == ["curl: (60) SSL certificate problem", "error: cannot download m/kubeadm.sha256"]


def test_no_script_takes_an_empty_list_for_a_missing_value():
    """In bash, `${name?}` fails on an empty array, such as the registries' files of a cluster with no mirror."""
    for path in SCRIPTS.rglob("*.sh"):
        text = shell._source(str(path.relative_to(SCRIPTS)))
        assert not set(re.findall(r"\$\{(\w+)\?}", text)) & set(re.findall(r"\$\{[#!]?(\w+)\[", text)), path.name
