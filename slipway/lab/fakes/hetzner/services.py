"""What servers find on the network: load balancers, the metadata service, DNS, and the API by HTTPS.

Run it as `python -m slipway.lab.fakes.hetzner.services LAB`, inside that lab.
"""

import asyncio
import http.server
import socketserver
import ssl
import sys
import threading

from slipway.lab.core.network import Lab
from slipway.lab.fakes import dns
from slipway.lab.fakes.hetzner import balancing, fabric, metadata
from slipway.lab.fakes.hetzner.project import Project
from slipway.lab.fakes.hetzner.site import Site


class _Metadata(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        text = metadata.answer(Project(saved=site.records.read()), self.client_address[0], self.path)
        if text is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


async def _to_api(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    await balancing.join((reader, writer), await asyncio.open_unix_connection(site.socket))


async def _serve() -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(site.certificate, site.certificate.with_suffix(".key"))
    async with await asyncio.start_server(_to_api, fabric.API, 443, ssl=tls):
        balancers = balancing.Balancers()
        while True:
            await balancers.follow(Project(saved=site.records.read()))
            site.health.write(balancers.health())
            await asyncio.sleep(0.5)


if __name__ == "__main__":
    site = Site(lab := Lab(sys.argv[1]))
    if not lab.is_entered:
        sys.exit("This answers for Hetzner's addresses, and so runs only inside its lab.")
    socketserver.TCPServer.allow_reuse_address = True
    for server in (
        dns.server(lab.gateway, lambda: {fabric.API_HOST: fabric.API}),
        socketserver.ThreadingTCPServer((fabric.METADATA, fabric.own_port(80)), _Metadata),
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    asyncio.run(_serve())
