"""What a device finds by name: DNS, the metadata service, and the API by HTTPS.

Run it as `python -m slipway.lab.fakes.metal.services LAB`, inside that lab.
"""

import contextlib
import http.server
import json
import select
import socket
import socketserver
import ssl
import sys
import threading
from typing import Any

from slipway.lab.core.network import Lab
from slipway.lab.fakes import dns
from slipway.lab.fakes.metal.site import API_HOST, HOSTS, METADATA_HOST, Site


class _Metadata(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        """Like the real service, it knows a device by its address alone, and so cannot tell a pod from its host."""
        devices = json.loads(site.state_file.read_text())["devices"].values()
        caller = self.client_address[0]
        device = next((it for it in devices if caller in (each["address"] for each in it["ip_addresses"])), None)
        if device is None or self.path != "/userdata":
            self.send_error(404)
            return
        text = (device["userdata"] or "").encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)


class _Api(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        """Passes one request on to the API, which closes the connection after its answer."""
        with socket.socket(socket.AF_UNIX) as api, contextlib.suppress(OSError):
            api.connect(str(site.socket))
            while ready := [self.request] if self.request.pending() else select.select([self.request, api], [], [])[0]:
                if not (data := ready[0].recv(1 << 16)):
                    return
                (api if ready[0] is self.request else self.request).sendall(data)


def _https(host: str, handler: Any) -> socketserver.TCPServer:
    server, tls = socketserver.ThreadingTCPServer((HOSTS[host], 443), handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(site.certificate, site.certificate.with_suffix(".key"))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    return server


if __name__ == "__main__":
    site = Site(lab := Lab(sys.argv[1]))
    if not lab.is_entered:
        sys.exit("This answers for Metal's host names, and so runs only inside its lab.")
    socketserver.TCPServer.allow_reuse_address = True
    resolver = dns.server(lab.gateway, lambda: HOSTS)
    for each in (_https(API_HOST, _Api), _https(METADATA_HOST, _Metadata)):
        threading.Thread(target=each.serve_forever, daemon=True).start()
    site.services_ready.touch()
    resolver.serve_forever()
