"""Runs a lab's Azure network, its probes and its services: `python -m slipway.lab.fakes.azure LAB`, inside that lab."""

import http.server
import json
import socketserver
import ssl
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from slipway.lab.core import system
from slipway.lab.core.network import Lab
from slipway.lab.fakes import dns, iptables
from slipway.lab.fakes.azure import fabric, services, topology
from slipway.lab.fakes.azure.probes import Probes
from slipway.lab.fakes.azure.records import Records
from slipway.lab.fakes.azure.site import Site


def _http(
    port: int, answer: Callable[[Records, str, str, Mapping[str, str]], services.Answer]
) -> socketserver.TCPServer:
    class Handler(http.server.BaseHTTPRequestHandler):
        @property
        def titled(self) -> dict[str, str]:
            return {name.title(): value for name, value in self.headers.items()}

        def do_GET(self) -> None:
            self.respond(*answer(site.subscription.records, self.client_address[0], self.path, self.titled))

        def do_PUT(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.respond(*doubles.set_secret(site.subscription, self.path, self.titled, body))

        def respond(self, status: int, result: Any) -> None:
            text = (result if isinstance(result, str) else json.dumps(result, separators=(",", ":"))).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

    return socketserver.ThreadingTCPServer((lab.gateway, port), Handler)


def _keep_wired(probes: Probes) -> None:
    restore = iptables.restore_command()
    seen: Any = None
    loaded = ""
    while True:
        if seen != (now := (site.subscription.revision, probes.healthy, site.plan.pod_network)):
            revision, healthy, pods = seen = now
            if loaded != (wanted := fabric.rules(site.subscription.records, healthy, lab.gateway, pods)):
                system.run(*restore, stdin=(loaded := wanted))
            site.wired.with_suffix(".new").write_text(str(revision))
            site.wired.with_suffix(".new").replace(site.wired)
        time.sleep(0.1)


if __name__ == "__main__":
    site = Site(lab := Lab(sys.argv[1]))
    if not lab.is_entered:
        sys.exit("This replaces all of a network's firewall rules, and so runs only inside its lab.")
    socketserver.TCPServer.allow_reuse_address, socketserver.TCPServer.request_queue_size = True, 128
    doubles, probes = services.Services(), Probes(site.subscription)
    vaults, tls = _http(443, doubles.vault), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(site.certificate, site.certificate.with_suffix(".key"))
    vaults.socket = tls.wrap_socket(vaults.socket, server_side=True, do_handshake_on_connect=False)
    servers = [
        vaults,
        _http(fabric.METADATA_PORT, doubles.metadata),
        dns.server(lab.gateway, lambda: topology.names(site.subscription.records, lab.gateway)),
    ]
    for work in (probes.run_forever, *(server.serve_forever for server in servers)):
        threading.Thread(target=work, daemon=True).start()
    _keep_wired(probes)
