"""Serves the API on a socket in its lab's folder: `python -m slipway.lab.fakes.hetzner LAB`."""

import socketserver
import sys

from slipway.lab.core.network import Lab
from slipway.lab.fakes.hetzner.api import Api, handler
from slipway.lab.fakes.hetzner.hardware import LabHardware
from slipway.lab.fakes.hetzner.project import Project
from slipway.lab.fakes.hetzner.site import Site


class _Api(Api):
    def respond(self, method: str, url: str, authorization: str, content: bytes) -> tuple[int, dict[str, str], bytes]:
        """A later rehearsal may have written another plan."""
        with self.project.lock:
            for server in site.plan.offered:
                self.project.offer.include(*server)
        return super().respond(method, url, authorization, content)


if __name__ == "__main__":
    site = Site(Lab(sys.argv[1]))
    project = Project(LabHardware(site), site.records.read())
    project.action_seconds = 0.5
    project.hardware.follow(project)
    for server in project["servers"]:
        if server["status"] == "running":
            project.hardware.boot(server)
    api = _Api(project, site.plan.token, log=site.calls.open("a"))
    socketserver.ThreadingUnixStreamServer.request_queue_size = 128
    socketserver.ThreadingUnixStreamServer(str(site.socket), handler(api)).serve_forever()
