"""The RuntimeClasses of `containerd.runtimes`, on a real API server on loopback."""

import asyncio
import json
import subprocess

from slipway.contract.kubeadm import RuntimeClassesSpec, RuntimeClassesState
from slipway.lab.core import conda
from slipway.provider.kubeadm.resources import runtime_classes
from slipway.provider.kubeadm.resources.runtime_classes import RuntimeClasses
from slipway.provider.runtime.handler import Operation, Session
from slipway.settings.versions import LAB_VERSION
from tests.support.apiserver import ApiServer


def test_classes_follow_the_settings_steer_pods_and_leave_others_alone(tmp_path, monkeypatch):
    with ApiServer(tmp_path / "api") as server:
        warnings = []

        def kubectl(*arguments, stdin=""):
            command = [conda.kubectl(LAB_VERSION), f"--kubeconfig={server.kubeconfig}", *arguments]
            return subprocess.run(command, input=stdin, text=True, stdout=subprocess.PIPE, check=True).stdout

        class WithoutSsh(runtime_classes.apis.Api):
            async def kubectl(self, *arguments, stdin=""):
                return kubectl(*arguments, stdin=stdin)

        async def find(*_, **__):
            return WithoutSsh(None, "")

        async def log(level, text):
            warnings.extend([text] * (level == "warning"))

        def call(method, *state, **classes):
            spec = RuntimeClassesSpec(cluster_id="c", control_planes={}, classes=classes)
            return asyncio.run(getattr(RuntimeClasses(), method)(Operation(Session(), log), spec, *state))

        def present():
            return {each["metadata"]["name"]: each for each in server.get("runtimeclasses")}

        monkeypatch.setattr(runtime_classes.apis, "find", find)
        server.apply(
            {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "gpu"}, "handler": "x"}
        )
        classes = {"gpu": {}, "safe": {"overhead": {"cpu": "0.25"}}}
        call("create", **classes)
        assert ["gpu is not Slipway's" in each for each in warnings] == [True]
        assert not call("read", RuntimeClassesState(), **classes).drift

        kubectl("create", "serviceaccount", "user")
        spec = {"runtimeClassName": "safe", "serviceAccountName": "user", "containers": [{"name": "a", "image": "a"}]}
        pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
        admitted = json.loads(kubectl("create", "--filename=-", "--output=json", stdin=pod))["spec"]
        assert (admitted["nodeSelector"], admitted["overhead"]) == ({"slipway/runtime-safe": "true"}, {"cpu": "250m"})

        assert call("read", RuntimeClassesState(), safe={}).drift
        call("create", safe={})
        assert "overhead" not in present()["safe"]
        call("delete", RuntimeClassesState(), safe={})
        assert {name: each["handler"] for name, each in present().items()} == {"gpu": "x"}
