"""What the fake sells. The names are Hetzner's, and the prices and limits are made up."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

Record = dict[str, Any]
_LOCATIONS = {
    "fsn1": ("Falkenstein", "DE", "eu-central"),
    "nbg1": ("Nuremberg", "DE", "eu-central"),
    "hel1": ("Helsinki", "FI", "eu-central"),
    "ash": ("Ashburn", "US", "us-east"),
    "hil": ("Hillsboro", "US", "us-west"),
    "sin": ("Singapore", "SG", "ap-southeast"),
}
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


def _prices(monthly: float, locations: list[str]) -> list[Record]:
    each = {"price_monthly": _price(monthly), "price_hourly": _price(monthly / 624), "price_per_tb_traffic": _price(1)}
    return [{"location": name, "included_traffic": TRAFFIC, **each} for name in locations]


def _location(name: str) -> Record:
    city, country, zone = _LOCATIONS[name]
    place = {"city": city, "country": country, "description": city, "latitude": 0.0, "longitude": 0.0}
    return {"id": list(_LOCATIONS).index(name) + 1, "name": name, "network_zone": zone, **place}


def _balancer_type(number: int, name: str) -> Record:
    services, targets, monthly = _BALANCER_TYPES[name]
    return {
        "id": number,
        "name": name,
        "description": name.upper(),
        "deprecated": None,
        "max_services": services,
        "max_targets": targets,
        "max_connections": 10000,
        "max_assigned_certificates": 10,
        "prices": _prices(monthly, list(_LOCATIONS)),
    }


def _image(number: int, name: str, architecture: str) -> Record:
    flavor, _, version = name.partition("-")
    return {
        "id": number,
        "name": name,
        "description": name,
        "architecture": architecture,
        "type": "system",
        "os_flavor": flavor,
        "os_version": version,
        "status": "available",
        "created": "2025-01-01T00:00:00+00:00",
        "disk_size": 5,
        "labels": {},
        "protection": {"delete": False},
        "rapid_deploy": True,
        **dict.fromkeys(["bound_to", "created_from", "deleted", "deprecated", "image_size"]),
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

    def catalogue(self, kind: str) -> list[Record] | None:
        match kind:
            case "locations":
                return list(map(_location, _LOCATIONS))
            case "server_types":
                return [self._server_type(*each) for each in enumerate(_SERVER_TYPES, 101)]
            case "load_balancer_types":
                return [_balancer_type(*each) for each in enumerate(_BALANCER_TYPES, 1)]
            case "images":
                pairs = [(name, architecture) for name in _IMAGES for architecture in ("x86", "arm")]
                return [_image(number, *pair) for number, pair in enumerate(pairs, 1001)]
        return None

    def _server_type(self, number: int, name: str) -> Record:
        cores, memory, disk, monthly = _SERVER_TYPES[name]
        only_europe = name.startswith(("cx", "cax"))
        places = [key for key, (*_, zone) in _LOCATIONS.items() if zone == "eu-central" or not only_europe]
        days = self.retired.get(name)
        notice = None if days is None else {"announced": timestamp(days - 90), "unavailable_after": timestamp(days)}

        def stock(place: str) -> Record:
            available = (name, place) not in self.sold_out and (days is None or days > 0)
            known = {"id": _location(place)["id"], "name": place, "deprecation": notice}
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
            "architecture": "arm" if name.startswith("cax") else "x86",
            "cpu_type": "dedicated" if name.startswith("ccx") else "shared",
            "locations": list(map(stock, places)),
            "prices": _prices(monthly, places),
        }

    def pricing(self) -> Record:
        def priced(kind: str) -> list[Record]:
            return [{key: each[key] for key in ("id", "name", "prices")} for each in self.catalogue(kind) or []]

        def addresses(monthly: float, *keys: str) -> list[Record]:
            prices = [{key: each[key] for key in ("location", *keys)} for each in _prices(monthly, list(_LOCATIONS))]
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
