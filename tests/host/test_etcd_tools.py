"""Taking etcd's tools from containerd's content store, in a real bash. ctr is a fake."""

import hashlib
import io
import json
import tarfile

import pytest

from tests.support.bash_host import Host

IMAGE = "registry.test:5000/etcd:3.6.5-0"


class Store:
    def __init__(self, folder, indent):
        self.host, self._indent = Host(folder), indent

    def add(self, content):
        data = content if isinstance(content, bytes) else json.dumps(content, indent=self._indent).encode()
        name = hashlib.sha256(data).hexdigest()
        self.host.write(f"my store/blobs/sha256/{name}").write_bytes(data)
        return {"digest": f"sha256:{name}", "size": len(data)}

    def layer(self, mode, **programs):
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as archive:
            for name, text in programs.items():
                entry = tarfile.TarInfo(f"usr/local/bin/{name}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        return self.add(packed.getvalue())

    def image(self, architecture):
        lower = self.layer("w:gz", etcdctl="replaced", etcdutl=f"etcdutl for {architecture}")
        upper = self.layer("w", etcdctl=f"etcdctl for {architecture}")
        manifest = self.add({"layers": [lower, upper], "config": self.add({"architecture": architecture})})
        return manifest | {"platform": {"architecture": architecture}}

    def pull(self, top, machine, ok=True):
        listed = f"REF TYPE DIGEST\\n{IMAGE}-other type sha256:0\\n{IMAGE} type {top['digest']} 1 MiB\\n"
        root = f"Exports:\\n      root      {self.host / 'my store'}  \\n"
        self.host.program("ctr", f"case $* in plugins*) printf '{root}';; *'images list') printf '{listed}';; esac")
        self.host.program("uname", f"echo {machine}")
        no_proxy = dict.fromkeys(["proxy_http", "proxy_https", "proxy_bypass"], "")
        self.host.write("var/lib/slipway/stamp/cluster")
        return self.host.run("images", {"images": [IMAGE], "etcd_image": IMAGE, "patience": 15} | no_proxy, ok)


@pytest.mark.parametrize("indent", [None, 3])
@pytest.mark.parametrize("has_index", [False, True])
@pytest.mark.parametrize(("machine", "architecture"), [("x86_64", "amd64"), ("aarch64", "arm64")])
def test_the_tools_are_the_uppermost_for_this_architecture(tmp_path, indent, has_index, machine, architecture):
    store = Store(tmp_path, indent)
    not_pulled = {"digest": "sha256:1", "platform": {"architecture": "s390x"}}
    index = store.add({"manifests": [store.image("amd64"), not_pulled, store.image("arm64")]})
    store.pull(index if has_index else store.image(architecture), machine)
    for tool in ("etcdctl", "etcdutl"):
        assert (store.host / "opt/slipway/bin" / tool).read_text() == f"{tool} for {architecture}"


def test_the_only_architecture_that_was_pulled_counts_whatever_it_is_called(tmp_path):
    store = Store(tmp_path, None)
    store.pull(store.image("amd64"), "aarch64")
    assert (store.host / "opt/slipway/bin/etcdctl").read_text() == "etcdctl for amd64"


def test_missing_layers_are_named_as_the_cause(tmp_path):
    store = Store(tmp_path, None)
    assert "has no layer of" in store.pull(store.add({"layers": [{"digest": "sha256:1"}]}), "x86_64", ok=False)


def test_an_image_without_etcdctl_is_refused(tmp_path):
    store = Store(tmp_path, None)
    top = store.add({"config": store.add({"architecture": "amd64"}), "layers": [store.layer("w", etcd="server")]})
    assert f"{IMAGE} has no /usr/local/bin/etcdctl" in store.pull(top, "x86_64", ok=False)
