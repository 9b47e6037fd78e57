"""Writes archives of container images, in the formats that `lab.images` reads."""

import hashlib
import json
import pathlib

from slipway.lab.core import images
from slipway.lab.core.images import tar_of

OCI = "application/vnd.oci.image"


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def config_of(layers, architecture=images.ARCHITECTURE, **config):
    rootfs = {"type": "layers", "diff_ids": [digest_of(layer) for layer in layers]}
    config = {"Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], **config}
    return json.dumps({"architecture": architecture, "os": "linux", "config": config, "rootfs": rootfs}).encode()


class Layout:
    """The files of an OCI layout."""

    def __init__(self):
        self.files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def blob(self, content, kind):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.files[f"blobs/{digest_of(content).replace(':', '/')}"] = content
        return {"mediaType": f"{OCI}.{kind}", "digest": digest_of(content), "size": len(content)}

    def image(self, *layers, **config):
        tars = [tar_of(files) for files in layers]
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": self.blob(config_of(tars, **config), "config.v1+json"),
            "layers": [self.blob(tar, "layer.v1.tar") for tar in tars],
        }
        return self.blob(manifest, "manifest.v1+json")

    def named(self, name, descriptor, annotation="io.containerd.image.name"):
        index = {"schemaVersion": 2, "manifests": [{**descriptor, "annotations": {annotation: name}}]}
        return {**self.files, "index.json": json.dumps(index).encode()}


def write(archive, name, *layers, **config):
    """Writes one image. Each layer is given as for `tar_of`, and `config` has keys such as Entrypoint and User."""
    layout = Layout()
    pathlib.Path(archive).write_bytes(tar_of(layout.named(name, layout.image(*layers, **config))))
    return str(archive)
