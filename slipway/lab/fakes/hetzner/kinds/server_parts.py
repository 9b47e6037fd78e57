"""What a server is given: SSH keys, a placement group, primary addresses and volumes."""

import base64
import hashlib
import re

from slipway.lab.fakes.hetzner import requests
from slipway.lab.fakes.hetzner.kinds.base import Kind, Protectable
from slipway.lab.fakes.hetzner.offer import Record
from slipway.lab.fakes.hetzner.project import RefusedError, invalid


class SshKeys(Kind):
    path = "ssh_keys"

    def create(self, body: requests.NewKey) -> Record:
        if not (found := re.match(r"(?:ssh|ecdsa|sk)-\S+ ((?:[A-Za-z0-9+/=]{4})+)(\s|$)", body.public_key)):
            raise invalid("public_key", "SSH key is not valid")
        fingerprint = hashlib.md5(base64.b64decode(found[1]), usedforsecurity=False).digest().hex(":")
        if any(each["fingerprint"] == fingerprint for each in self.project[self.path]):
            raise RefusedError("uniqueness_error", "SSH key not unique", fields=[{"name": "public_key"}])
        return self.shown(self.project.add(self.path, body, public_key=body.public_key, fingerprint=fingerprint))


class PlacementGroups(Kind):
    path = "placement_groups"

    def derived(self, record: Record) -> Record:
        return {"servers": [each["id"] for each in self.project["servers"] if each["_group"] == record["id"]]}

    def create(self, body: requests.NewGroup) -> Record:
        return self.shown(self.project.add(self.path, body, type=body.type))

    def delete(self, record: Record) -> None:
        if self.derived(record)["servers"]:
            raise RefusedError("resource_in_use", "placement group still contains servers")
        super().delete(record)


class PrimaryIps(Protectable):
    path = "primary_ips"

    def add(self, body: requests.NewAddress) -> Record:
        own = {"type": body.type, "ip": self.project.public_address(body.type), "auto_delete": body.auto_delete}
        own |= {"assignee_id": None, "assignee_type": "server", "blocked": False, "dns_ptr": []}
        location = self.project.find("locations", body.location)
        return self.project.add(self.path, body, location=location, protection={"delete": False}, **own)

    def create(self, body: requests.NewAddress) -> Record:
        return self.shown(self.add(body))

    def edit(self, record: Record, body: requests.AddressEdit) -> Record:  # type: ignore[override]
        return super().edit(record, body)

    def delete(self, record: Record) -> None:
        if record["assignee_id"]:
            raise RefusedError("must_be_unassigned", "primary IP must be unassigned")
        super().delete(record)

    def do_unassign(self, record: Record) -> Record:
        server = self.project.find("servers", record["assignee_id"])
        if server["status"] != "off":
            raise RefusedError("server_not_stopped", "the server must be powered off")
        record["assignee_id"] = server["public_net"][record["type"]] = None
        return self.act("unassign_primary_ip", record)


class Volumes(Protectable):
    """Volumes are only records, since lab machines have no block devices."""

    path = "volumes"

    def create(self, body: requests.NewVolume) -> Record:
        place = self.project.find("servers", body.server)["location"]["name"] if body.server else body.location
        own = {"size": body.size, "format": body.format, "status": "available", "protection": {"delete": False}}
        record = self.project.add(self.path, body, location=self.project.find("locations", place), server=None, **own)
        record["linux_device"] = f"/dev/disk/by-id/scsi-0HC_Volume_{record['id']}"
        created = self.act("create_volume", record)
        more = [self.do_attach(record, requests.VolumeAttachment(server=body.server))["action"]] if body.server else []
        return self.shown(record) | created | {"next_actions": more}

    def delete(self, record: Record) -> None:
        if record["server"]:
            raise RefusedError("resource_in_use", "volume is still attached to a server")
        super().delete(record)

    def do_attach(self, record: Record, body: requests.VolumeAttachment) -> Record:
        if record["server"]:
            raise RefusedError("volume_already_attached", "volume is already attached to a server")
        if self.project.find("servers", body.server)["location"] != record["location"]:
            raise invalid("server", "the server is in another location")
        record["server"] = body.server
        return self.act("attach_volume", record)

    def do_detach(self, record: Record) -> Record:
        record["server"] = None
        return self.act("detach_volume", record)
