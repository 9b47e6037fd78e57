"""Writes archives of container images, in the formats that `lab.images` reads."""

import hashlib
import io
import json
import pathlib
import tarfile

from slipway.lab.core import images

OCI = "application/vnd.oci.image"


def tar_of(files, mode="w"):
    """A tar of executable files, each given as bytes or as a path. A folder is added with all that it holds."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as tar:
        for name, source in files.items():
            if isinstance(source, pathlib.Path) and source.is_dir():
                tar.add(source, name or ".")
                continue
            content = source if isinstance(source, bytes) else source.read_bytes()
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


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
