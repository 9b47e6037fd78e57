"""What the cluster autoscaler and its token's rotation write, for clusters in which neither really runs."""

import base64
import contextlib
import threading
from datetime import UTC, datetime

import yaml


def status(groups, phase="Running", written=None):
    """`groups` has each one's min and max. Like the real one, it leaves out what is empty."""
    time = f"{written or datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}123 +0000 UTC"
    listed = [
        {"name": name, "health": {"status": "Healthy", "minSize": least, "maxSize": most}}
        for name, (least, most) in groups.items()
    ]
    text = yaml.safe_dump({"time": time, "autoscalerStatus": phase, **({"nodeGroups": listed} if listed else {})})
    metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    metadata["annotations"] = {"cluster-autoscaler.kubernetes.io/last-updated": time}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"status": text}}


def token_secrets():
    """A join token that is published and far from its expiry."""
    ours = {"labels": {"slipway/join-token": "abcdef"}, "annotations": {"slipway/published": "abcdef-0"}}
    data = {"expiration": base64.b64encode(b"2999-01-01T00:00:00Z").decode()}
    names = ("cluster-autoscaler-join-token", "bootstrap-token-abcdef")
    return [{"metadata": {"name": name, **ours}, "data": data} for name in names]


@contextlib.contextmanager
def status_reports(api, groups):
    stopped = threading.Event()

    def report():
        while not stopped.wait(3):
            api.apply(status(groups))

    (thread := threading.Thread(target=report)).start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
