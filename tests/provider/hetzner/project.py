"""Fills the fake's project."""


def add_server(api, name, labels=None, **more):
    body = {"name": name, "server_type": "cx23", "image": "debian-13", "location": "fsn1", "labels": labels or {}}
    return api.call("POST", "/servers", body | more)["server"]


def add_network(api, name):
    subnet = {"type": "cloud", "network_zone": "eu-central", "ip_range": "10.0.0.0/24"}
    return api.call("POST", "/networks", {"name": name, "ip_range": "10.0.0.0/16", "subnets": [subnet]})["network"]


def protect(api, kind, resource):
    body = {"delete": True} | ({"rebuild": True} if kind == "servers" else {})
    api.call("POST", f"/{kind}/{resource['id']}/actions/change_protection", body)
