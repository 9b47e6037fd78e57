"""A fake API server that answers with what a request showed, a fake OIDC issuer, and proxies that lead to the API."""

import contextlib
import http.server
import json
import select
import socket
import socketserver
import ssl
import threading
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import parse_qsl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def issue(folder, name, *hosts):
    """Writes NAME.crt, which is its own CA, and NAME.key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    if hosts:
        names = [x509.IPAddress(ip_address(each)) if each[0].isdigit() else x509.DNSName(each) for each in hosts]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / f"{name}.crt").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))


class _Api(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        shown = ("authorization", "impersonate-")
        headers = sorted(
            [name.lower(), value] for name, value in self.headers.items() if name.lower().startswith(shown)
        )
        certificate = self.request.getpeercert() if isinstance(self.request, ssl.SSLSocket) else None
        seen = {"path": self.path, "headers": headers, "certificate": certificate and certificate["subject"][0][0][1]}
        self.send_response(401 if "stale" in self.headers.get("Authorization", "") else 200)
        self.end_headers()
        self.wfile.write(json.dumps(seen).encode())

    def log_message(self, *_):
        pass


class _Issuer(_Api):
    """It takes the refresh token `good`, and the client's login only in the form."""

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        self._answer(200, {"token_endpoint": f"https://127.0.0.1:{self.server.server_port}/token"})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.site.renewals.append((self.headers.get("Authorization"), form))
        if form["refresh_token"] == "good" and "client_id" in form:
            self._answer(200, {"access_token": "a", "id_token": "e30.eyJleHAiOiA5OTk5OTk5OTk5fQ.bmV3"})
        else:
            self._answer(400, {"error": "invalid_grant"})


def _relay(client, port):
    with socket.create_connection(("127.0.0.1", port)) as api, contextlib.suppress(OSError):
        other = {client: api, api: client}
        while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
            other[source].sendall(data)


class _HttpProxy(_Api):
    def do_CONNECT(self):
        self.server.site.proxied.append(("http", self.path, self.headers.get("Proxy-Authorization")))
        self.send_response(200)
        self.end_headers()
        _relay(self.request, self.server.site.ports["api"])


class _SocksProxy(socketserver.StreamRequestHandler):
    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def handle(self):
        self.rfile.read(1)
        login = None
        if 2 in self._counted():
            self.wfile.write(b"\5\2")
            self.rfile.read(1)
            login = self._counted(), self._counted()
            self.wfile.write(b"\1\0")
        else:
            self.wfile.write(b"\5\0")
        host = self._counted() if self.rfile.read(4)[3] == 3 else self.rfile.read(4)
        self.server.site.proxied.append(("socks", host, self.rfile.read(2), login))
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        _relay(self.request, self.server.site.ports["api"])


class EchoSite(contextlib.ExitStack):
    """`ports` has those of the servers, `proxied` what the proxies were asked for, and `renewals` the issuer."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.ports, self.proxied, self.renewals = folder, {}, [], []
        issue(folder, "server", "127.0.0.1", "api.invalid")
        issue(folder, "client")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "server.crt", folder / "server.key")
        tls.load_verify_locations(folder / "client.crt")
        tls.verify_mode = ssl.CERT_OPTIONAL
        handlers = {"api": _Api, "plain": _Api, "http": _HttpProxy, "https": _HttpProxy, "socks": _SocksProxy}
        for name, handler in (handlers | {"issuer": _Issuer}).items():
            server = self.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
            server.site, self.ports[name] = self, server.server_port
            if name in ("api", "https", "issuer"):
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            self.callback(server.shutdown)
