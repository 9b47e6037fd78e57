"""A read-only mirror of packages, binaries and images. Run as a script, with a folder of links to what it serves."""

import http.server
import json
import pathlib
import re
import sys
from urllib.parse import unquote, urlsplit

_SHELVES = pathlib.Path(sys.argv[1])


def _find(relative: str) -> pathlib.Path | None:
    if ".." in relative.split("/"):
        return None
    return next(
        (path for shelf in sorted(_SHELVES.iterdir()) if (path := shelf / relative.lstrip("/")).is_file()),
        None,
    )


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_HEAD(self) -> pathlib.Path | None:
        path, media_type, digest = unquote(urlsplit(self.path).path), "application/octet-stream", None
        if request := re.fullmatch(r"/v2/(.+)/(manifests|blobs)/([^/]+)", path):
            tag = _find(f"tags/{request[1]}/{request[3]}")
            digest = tag.read_text() if tag else request[3]
            path = f"blobs/{digest}"
        file = _find(re.sub(r"^/debian/", "repository/", path))
        if file is None:
            self.send_error(404)
            return None
        if request and request[2] == "manifests":
            media_type = json.loads(file.read_bytes())["mediaType"]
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
        """Without the base class's look-up of our own name, which nothing in the lab would answer."""
        self.socket.bind(self.server_address)


if __name__ == "__main__":
    Server(("", 80), Handler).serve_forever()
