"""A way into the API of a lab's fake Hetzner Cloud."""

import json

import hcloud

from slipway.lab.fakes.hetzner.api import Call


class OverHttp:
    def __init__(self, site):
        self.site, address = site, f"http://127.0.0.1:{site.loopback_ports['api']}/v1"
        self.client = hcloud.Client(site.plan.token, api_endpoint=address, poll_interval=0.3, poll_max_retries=600)

    def call(self, method, path, **body):
        """Makes a request, and waits for its actions."""
        answer = self.client.request(method, path, json=body or None)
        for action in filter(None, [answer.get("action"), *answer.get("actions", ()), *answer.get("next_actions", ())]):
            self.client.actions.get_by_id(action["id"]).wait_until_finished()
        return answer

    @property
    def calls(self):
        """Everyone's calls so far."""
        return [Call(**json.loads(line)) for line in self.site.calls.read_text().splitlines()]
