"""A DNS server for a fake cloud's host names. It knows no others, and asks nobody."""

import socket
import socketserver
from collections.abc import Callable, Mapping


def resolve(question: bytes, names: Mapping[str, str]) -> bytes:
    labels, end = [], 12
    while length := question[end]:
        labels.append(question[end + 1 : (end := end + 1 + length)].decode(errors="replace"))
    address = names.get(".".join(labels).lower())
    answers = address is not None and question[end + 1 : end + 3] == b"\0\1"  # it asks for an A record
    head = question[:2] + bytes([0x81, 0x80 if address else 0x83, 0, 1, 0, answers, 0, 0, 0, 0])
    record = b"\xc0\x0c\0\1\0\1\0\0\0\5\0\4" + socket.inet_aton(address) if address and answers else b""
    return head + question[12 : end + 5] + record


def server(address: str, names: Callable[[], Mapping[str, str]]) -> socketserver.UDPServer:
    class Resolver(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request[1].sendto(resolve(self.request[0], names()), self.client_address)

    return socketserver.UDPServer((address, 53), Resolver)
