"""A read-only mirror of packages, binaries and images. Run as a script, with a folder of links to what it serves."""

import http.server
import json
import pathlib
import re
import socket
import socketserver
import sys
from urllib.parse import parse_qs, unquote, urlsplit

_SOURCES = pathlib.Path(sys.argv[1])


def _find(relative: str) -> pathlib.Path | None:
    if ".." in relative.split("/"):
        return None
    return next(
        (path for source in sorted(_SOURCES.iterdir()) if (path := source / relative.lstrip("/")).is_file()),
        None,
    )


def _from_upstream(url: str) -> dict[str, str]:
    """Asks the upstream server, if there is one, to fetch a file. containerd names the registry in `ns`."""
    parts, upstream = urlsplit(url), _SOURCES.parent / "upstream.sock"
    registry = parse_qs(parts.query).get("ns")
    if not registry or not upstream.exists():
        return {}
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(upstream))
        connection.sendall(json.dumps([registry[0], unquote(parts.path).removeprefix("/v2/")]).encode() + b"\n")
        return dict(json.load(connection.makefile()))


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_HEAD(self) -> pathlib.Path | None:
        path, media_type, digest = unquote(urlsplit(self.path).path), "application/octet-stream", None
        if request := re.fullmatch(r"/v2/(.+)/(manifests|blobs)/([^/]+)", path):
            registry = parse_qs(urlsplit(self.path).query).get("ns", [""])[0]
            tag = (
                _find(f"archived/{registry}/{request[1]}/{request[3]}")
                or _find(f"tags/{request[1]}/{request[3]}")
                # One image may be served for all whose name begins with the same folder.
                or _find(f"any-tag/{request[1].partition('/')[0]}")
            )
            digest = tag.read_text() if tag and ":" not in request[3] else request[3]
            path = f"blobs/{digest}"
        file = _find(re.sub(r"^/debian/", "repository/", path))
        if file is None and request and (fetched := _from_upstream(self.path)):
            file, digest, media_type = _find(f"blobs/{fetched['digest']}"), fetched["digest"], fetched["type"]
        elif file and request and request[2] == "manifests":
            manifest = json.loads(file.read_bytes())
            kind = "index" if "manifests" in manifest else "manifest"  # only OCI's may leave their type out
            media_type = manifest.get("mediaType", f"application/vnd.oci.image.{kind}.v1+json")
        if file is None:
            self.send_error(404)
            return None
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(file.stat().st_size))
        if digest:
            self.send_header("Docker-Content-Digest", digest)
        self.end_headers()
        return file

    def do_GET(self) -> None:
        if file := self.do_HEAD():
            with file.open("rb") as content:
                self.connection.sendfile(content)


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self) -> None:
        """Binds without the base class's lookup of our own hostname, which nothing in the lab would answer."""
        socketserver.TCPServer.server_bind(self)


if __name__ == "__main__":
    Server(("", 80), Handler).serve_forever()
