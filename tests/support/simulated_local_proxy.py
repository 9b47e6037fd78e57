"""How a fake host acts out the scripts and the API calls of the local proxy."""

import json
import re

from slipway.host.files import local_proxy


class LocalProxy:
    """A part of `simulated_host.Host`."""

    @property
    def api_servers(self):
        return re.findall(r"^ *server \S+ (\S+)", self.files.get(local_proxy.CONFIG, ""), re.MULTILINE)

    def do_follow_control_planes(self, servers, config, **_):
        if config in self.files:
            self.files[config] = local_proxy.file_sets(servers.split())[0].files[0].content

    def do_use_local_proxy(self, place, **_):
        self.stamp["place"] = place or self.stamp["place"]

    def proxy_kubectl(self, arguments, stdin):
        """None for a call that is not about the proxy."""
        world = self.world
        if local_proxy.CONFIG_MAP in stdin:
            world.proxy_objects = json.loads(stdin)["items"] if "apply" in arguments else world.proxy_objects
            return json.dumps({"items": world.proxy_objects})
        if "configmap/cluster-info" in arguments:
            world.cluster_info = json.loads(stdin)["data"]["kubeconfig"] if stdin else world.cluster_info
            return world.cluster_info or f"server: https://{self.address}:6443"
        return None
