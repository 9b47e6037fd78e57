"""What the fake sells. The names are Hetzner's, and the prices and limits are made up."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

Record = dict[str, Any]
_ZONES = {"fsn1": "eu-central", "nbg1": "eu-central", "hel1": "eu-central"}
_OVERSEAS = {"ash": "us-east", "hil": "us-west", "sin": "ap-southeast"}
# Cores, GB of memory, GB of disk, and the net price of a month.
_SERVER_TYPES = {
    "cx22": (2, 4, 40, 4),
    "cx23": (2, 4, 40, 4),
    "cx33": (4, 8, 80, 7),
    "cx43": (8, 16, 160, 12),
    "cx53": (16, 32, 320, 24),
    "cax11": (2, 4, 40, 5),
    "cax21": (4, 8, 80, 8),
    "cax31": (8, 16, 160, 16),
    "cax41": (16, 32, 320, 32),
    "cpx11": (2, 2, 40, 6),
    "cpx21": (3, 4, 80, 10),
    "cpx31": (4, 8, 160, 18),
    "cpx22": (2, 4, 80, 8),
    "cpx32": (4, 8, 160, 14),
    "cpx42": (8, 16, 320, 26),
    "cpx52": (12, 24, 480, 37),
    "ccx13": (2, 8, 80, 16),
    "ccx23": (4, 16, 160, 32),
    "ccx33": (8, 32, 240, 64),
    "ccx43": (16, 64, 360, 128),
}
# Services, targets, and the net price of a month.
_BALANCER_TYPES = {"lb11": (5, 25, 7), "lb21": (15, 75, 21), "lb31": (30, 150, 42)}
_IMAGES = ("ubuntu-22.04", "ubuntu-24.04", "ubuntu-26.04", "debian-12", "debian-13", "rocky-9", "alma-9")
_LIMITS = {"servers": 200, "load_balancers": 20, "primary_ips": 400, "placement_groups": 50, "firewalls": 50}
TRAFFIC = 20 << 40


def timestamp(days: int = 0) -> str:
    return (datetime.now(UTC) + timedelta(days=days)).isoformat(timespec="seconds")


def _price(net: float) -> Record:
    return {"net": f"{net:.10f}", "gross": f"{net * 1.19:.10f}"}


def _prices(monthly: float, locations: Iterable[str]) -> list[Record]:
    each = {"price_monthly": _price(monthly), "price_hourly": _price(monthly / 624), "price_per_tb_traffic": _price(1)}
    return [{"location": name, "included_traffic": TRAFFIC, **each} for name in locations]


def _architecture(size: str) -> str:
    return "arm" if size.startswith("cax") else "x86"


def _location(number: int, name: str, zone: str) -> Record:
    place = {"city": name, "country": "DE", "description": name, "latitude": 0.0, "longitude": 0.0}
    return {"id": number, "name": name, "network_zone": zone, **place}


def _image(number: int, name: str, architecture: str) -> Record:
    """A name of digits is the id of a snapshot."""
    flavor, _, version = ("unknown-" if name.isdigit() else name).partition("-")
    own = {"id": int(name), "name": None, "type": "snapshot"} if name.isdigit() else {}
    return {
        "id": number,
        "name": name,
        "type": "system",
        "description": name,
        "architecture": architecture,
        "os_flavor": flavor,
        "os_version": version,
        "status": "available",
        "created": "2025-01-01T00:00:00+00:00",
        "disk_size": 5,
        "labels": {},
        "protection": {"delete": False},
        **dict.fromkeys(["bound_to", "created_from", "deleted", "deprecation", "image_size"]),
        **own,
    }


@dataclass
class Offer:
    """The fake's catalogue. A test may change any field while the API runs."""

    sold_out: set[tuple[str, str]] = field(default_factory=set)
    """Pairs of a server type and a location."""
    retired: dict[str, int] = field(default_factory=lambda: {"cx22": -30})
    """Server types, with the number of days for which they can still be ordered."""
    limits: dict[str, int] = field(default_factory=_LIMITS.copy)
    """How many resources of each kind the project may have."""
    zones: dict[str, str] = field(default_factory=lambda: _ZONES | _OVERSEAS)
    """The network zone of each location."""
    server_types: dict[str, tuple[int, int, int, int]] = field(default_factory=_SERVER_TYPES.copy)
    images: list[tuple[str, str]] = field(
        default_factory=lambda: [(name, architecture) for name in _IMAGES for architecture in ("x86", "arm")]
    )

    def include(self, size: str, image: str, location: str, zone: str) -> None:
        """Adds what the catalogue lacks for such a server. Hetzner's has more, and a project has its snapshots."""
        self.server_types.setdefault(size, _SERVER_TYPES["cx33"])
        self.zones.setdefault(location, zone)
        if (image, _architecture(size)) not in self.images:
            self.images.append((image, _architecture(size)))

    def catalogue(self, kind: str) -> list[Record] | None:
        match kind:
            case "locations":
                return [_location(number, *pair) for number, pair in enumerate(self.zones.items(), 1)]
            case "server_types":
                return [self._server_type(*each) for each in enumerate(self.server_types, 101)]
            case "load_balancer_types":
                return [self._balancer_type(*each) for each in enumerate(_BALANCER_TYPES, 1)]
            case "images":
                return [_image(number, *pair) for number, pair in enumerate(self.images, 1001)]
        return None

    def _balancer_type(self, number: int, name: str) -> Record:
        services, targets, monthly = _BALANCER_TYPES[name]
        most = {"services": services, "targets": targets, "connections": 10000, "assigned_certificates": 10}
        known = {"id": number, "name": name, "description": name.upper(), "deprecated": None}
        return known | {f"max_{key}": value for key, value in most.items()} | {"prices": _prices(monthly, self.zones)}

    def _server_type(self, number: int, name: str) -> Record:
        cores, memory, disk, monthly = self.server_types[name]
        places = [place for place in self.zones if not (place in _OVERSEAS and name.startswith(("cx", "cax")))]
        days = self.retired.get(name)
        notice = None if days is None else {"announced": timestamp(days - 90), "unavailable_after": timestamp(days)}

        def stock(place: str) -> Record:
            available = (name, place) not in self.sold_out and (days is None or days > 0)
            known = {"id": list(self.zones).index(place) + 1, "name": place, "deprecation": notice}
            return {**known, "available": available, "recommended": available}

        return {
            "id": number,
            "name": name,
            "description": name.upper(),
            "storage_type": "local",
            "cores": cores,
            "memory": memory,
            "disk": disk,
            "deprecated": bool(notice),
            "deprecation": notice,
            "architecture": _architecture(name),
            "cpu_type": "dedicated" if name.startswith("ccx") else "shared",
            "locations": list(map(stock, places)),
            "prices": _prices(monthly, places),
        }

    def pricing(self) -> Record:
        def priced(kind: str) -> list[Record]:
            return [{key: each[key] for key in ("id", "name", "prices")} for each in self.catalogue(kind) or []]

        def addresses(monthly: float, *keys: str) -> list[Record]:
            prices = [{key: each[key] for key in ("location", *keys)} for each in _prices(monthly, self.zones)]
            return [{"type": "ipv4", "prices": prices}]

        return {
            "currency": "EUR",
            "vat_rate": "19.00",
            "server_backup": {"percentage": "20.00"},
            "image": {"price_per_gb_month": _price(0.01)},
            "volume": {"price_per_gb_month": _price(0.05)},
            "floating_ip": {"price_monthly": _price(3)},
            "floating_ips": addresses(3, "price_monthly"),
            "primary_ips": addresses(0.5, "price_monthly", "price_hourly"),
            "server_types": priced("server_types"),
            "load_balancer_types": priced("load_balancer_types"),
        }
