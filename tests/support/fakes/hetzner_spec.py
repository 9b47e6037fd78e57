"""Holds calls of the fake Hetzner Cloud to the API's specification."""

import functools
import json
import re
from urllib.parse import parse_qs, urlsplit

import jsonschema


def _as_json_schema(node):
    """OpenAPI 3.0 has `nullable` where JSON Schema has a type."""
    if isinstance(node, list):
        return list(map(_as_json_schema, node))
    if not isinstance(node, dict):
        return node
    plain = {key: _as_json_schema(value) for key, value in node.items() if key != "nullable"}
    return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") is True else plain


def _without_removed(node):
    if isinstance(required := node.get("required"), list):
        removed = ("datacenter", "deprecated") if "os_flavor" in required else ("datacenter",)
        node["required"] = [name for name in required if name not in removed]
    return node


@functools.cache
def load(data):
    """Returns the specification with four later changes, which Hetzner's own clients have.

    `datacenter` has left all answers and `deprecated` an image, a new primary IP needs no `assignee_type`, and
    deleting a load balancer returns an action.
    """
    spec = json.loads((data / "hetzner/openapi.json").read_text(), object_hook=_without_removed)
    deletions = spec["paths"]["/load_balancers/{id}"]["delete"], spec["paths"]["/servers/{id}"]["delete"]
    deletions[0]["responses"] = deletions[1]["responses"]
    schemas = spec["components"]["schemas"]
    schemas["create_primary_ip_request"]["required"].remove("assignee_type")
    # Their descriptions say "ID or name", and Hetzner's own clients send an id as a number.
    for key in ("image", "server_type", "location"):
        schemas["create_server_request"]["properties"][key] = {"type": ["string", "integer"]}
    schemas["create_server_request"]["properties"]["ssh_keys"]["items"] = {"type": ["string", "integer"]}
    return _as_json_schema(spec)


def operation(spec, method, path):
    return spec["paths"][re.sub(r"/\d+", "/{id}", path)][method.lower()]


def schema(spec, part):
    found = part["content"]["application/json"]["schema"]
    while "$ref" in found:
        found = spec["components"]["schemas"][found["$ref"].rpartition("/")[2]]
    return found


def faults(data, calls):
    """Returns how the calls break the specification. A refused request need not follow it, but its answer must."""
    spec, found = load(data), []

    def check(title, value, part):
        validator = jsonschema.Draft7Validator({**schema(spec, part), "components": spec["components"]})
        found.extend(f"{title}: {error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value))

    for call in calls:
        url, title = urlsplit(call.path), f"{call.method} {call.path}"
        described = operation(spec, call.method, url.path)
        answer = described["responses"].get(str(call.status)) or described["responses"][f"{call.status // 100}xx"]
        if "content" in answer:
            check(f"the answer to {title}", call.answer, answer)
        elif call.answer is not None:
            found.append(f"{title} has an answer")
        if call.status < 400:
            known = {each["name"] for each in described.get("parameters", ())}
            found.extend(f"{title}: no parameter {name}" for name in parse_qs(url.query).keys() - known)
            if "requestBody" in described:
                check(title, call.body, described["requestBody"])
    return found
