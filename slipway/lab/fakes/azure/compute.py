"""What Azure adds to a VM, a disk or a scale set, and what it refuses in one."""

import base64
import binascii
import copy
import re
import string
import uuid

from slipway.lab.fakes.azure import networking, offer
from slipway.lab.fakes.azure.records import TENANT, Record, Records, RefusedError, ids
from slipway.maps import lookup

_RESERVED_USERS = ("admin", "administrator", "root", "guest", "test", "user")
_BASE_36 = string.digits + string.ascii_uppercase


def _check_system(profile: Record) -> None:
    if profile["adminUsername"] in _RESERVED_USERS:
        raise RefusedError("InvalidParameter", f"The admin's name cannot be {profile['adminUsername']}.")
    try:
        size = len(base64.b64decode(profile.get("customData", ""), validate=True))
    except binascii.Error:
        raise RefusedError("InvalidParameter", "Custom data must be in Base64.") from None
    if size > 65535:
        raise RefusedError("InvalidParameter", "Custom data can have 65535 bytes at most.")
    for key in lookup(profile, "linuxConfiguration.ssh.publicKeys") or []:
        if not re.match(r"ssh-(rsa|ed25519) ", key["keyData"]):
            raise RefusedError("InvalidParameter", "An SSH key must be RSA or ED25519, in OpenSSH's format.")
        if key["path"] != f"/home/{profile['adminUsername']}/.ssh/authorized_keys":
            raise RefusedError("InvalidParameter", "An SSH key's path must be the admin's authorized_keys.")


def _check_plan(machine: Record, profile: Record) -> None:
    if (needed := offer.plan_of(lookup(profile, "storageProfile.imageReference") or {})) != machine.get("plan"):
        code = "VMMarketplaceInvalidInput" if needed else "ResourcePurchaseValidationFailed"
        raise RefusedError(code, f"The plan of {machine['name']} is not that of its image.")


def _check_hardware(records: Records, new: Record) -> None:
    """A real availability set lies on one cluster of hardware, which has some families. Here it has only one."""
    members = [each for key in ids(new, "availabilitySet") for each in records.users_of(key)]
    if len({offer.family(lookup(each, "hardwareProfile.vmSize") or "") for each in members}) > 1:
        raise RefusedError("AllocationFailed", f"The hardware of its availability set lacks the size of {new['name']}.")


def _identify(new: Record, old: Record) -> None:
    if "SystemAssigned" in (lookup(new, "identity.type") or ""):
        new["identity"] |= {"principalId": lookup(old, "identity.principalId") or str(uuid.uuid4()), "tenantId": TENANT}


def _disks(machine: Record) -> list[Record]:
    return (
        [lookup(machine, "storageProfile.osDisk"), *(lookup(machine, "storageProfile.dataDisks") or [])]
        if machine
        else []
    )


def _machine(records: Records, new: Record, old: Record) -> None:
    _check_system(new["osProfile"])
    _check_plan(new, new)
    _check_hardware(records, new)
    _identify(new, old)
    new["vmId"] = old.get("vmId") or str(uuid.uuid4())
    if new.get("zones") and new.get("availabilitySet"):
        raise RefusedError("InvalidParameter", "A VM cannot have both a zone and an availability set.")
    if len({disk.get("lun") for disk in _disks(new)}) < len(_disks(new)):
        raise RefusedError("InvalidParameter", "Two data disks share a LUN.")
    for disk in _disks(new):
        _provide_disk(
            records, new, disk, next((each for each in _disks(old) if each.get("lun") == disk.get("lun")), {})
        )
    parts = [
        *ids(new, "networkProfile.networkInterfaces"),
        *(key for d in _disks(new) for key in ids(d, "managedDisk")),
    ]
    for part in parts:
        if others := [each for each in records.users_of(part) if each is not new]:
            raise RefusedError("InUse", f"{part} is attached to {others[0]['id']}.")


def _provide_disk(records: Records, machine: Record, disk: Record, old: Record) -> None:
    managed = disk.setdefault("managedDisk", {})
    if disk["createOption"] == "Attach":
        if records.follow(disk, "managedDisk").get("zones") != machine.get("zones"):
            raise RefusedError("BadRequest", f"{managed['id']} is not in the zone of {machine['name']}.")
    elif old:
        if any(lookup(old, path) != lookup(disk, path) for path in ("diskSizeGB", "managedDisk.storageAccountType")):
            raise RefusedError("OperationNotAllowed", "A managed disk cannot be changed through its VM.")
        managed["id"] = old["managedDisk"]["id"]
    else:
        name = disk.get("name") or f"{machine['name']}_disk_{uuid.uuid4().hex}"
        managed["id"] = f"{machine['id'].rsplit('/', 2)[0]}/disks/{name}"
        if managed["id"].lower() in records:
            raise RefusedError("ConflictingUserInput", f"The disk {name} exists, and can only be attached.")
        records.add("Disk", managed["id"], {key: machine.get(key) for key in ("location", "zones")})


def release_parts(records: Records, machine: Record) -> None:
    """A deleted VM's disks and interfaces stay, unless it said otherwise."""
    for card in machine["networkProfile"]["networkInterfaces"]:
        if card.get("deleteOption") == "Delete":
            records.drop(card["id"])
    for disk in _disks(machine):
        if disk.get("deleteOption") == "Delete":
            records.drop(disk["managedDisk"]["id"])


def _disk(records: Records, new: Record, old: Record) -> None:
    if new.get("diskSizeGB", 0) < old.get("diskSizeGB", 0):
        raise RefusedError("BadRequest", f"The disk {new['name']} cannot shrink.")
    if old and old.get("sku") != new.get("sku") and records.users_of(new["id"]):
        raise RefusedError("OperationNotAllowed", f"The disk {new['name']} cannot change its type while its VM runs.")


def _scale_set(records: Records, new: Record, old: Record) -> None:
    _check_system(new["virtualMachineProfile"]["osProfile"])
    _check_plan(new, new["virtualMachineProfile"])
    if new.get("orchestrationMode", "Uniform") == "Uniform" and "upgradePolicy" not in new:
        raise RefusedError("InvalidParameter", "Required parameter 'upgradePolicy' is missing.")
    _identify(new, old)
    new["sku"].setdefault("capacity", lookup(old, "sku.capacity") or 0)
    new["_made"] = old.get("_made", 0)
    fill(records, new)


def fill(records: Records, scale_set: Record) -> None:
    """Creates or deletes instances to match a scale set's capacity. Each keeps the model that it was created from."""
    capacity = scale_set["sku"]["capacity"]
    for instance in records.of("instances", scale_set["id"])[capacity:]:
        records.drop(instance["id"])
    while len(records.of("instances", scale_set["id"])) < capacity:
        number, scale_set["_made"] = scale_set["_made"], scale_set["_made"] + 1
        model = copy.deepcopy(scale_set["virtualMachineProfile"])
        ending = "".join(_BASE_36[number // 36**place % 36] for place in range(5, -1, -1))
        model["osProfile"]["computerName"] = model["osProfile"]["computerNamePrefix"] + ending
        card = model.pop("networkProfile")["networkInterfaceConfigurations"][0]
        key = f"{scale_set['id']}/virtualMachines/{number}"
        card_key = f"{key}/networkInterfaces/{card['name']}"
        place = card.pop("ipConfigurations")[0]
        records.add("NetworkInterface", card_key, card)
        networking.attach(records, records.add("ipConfigurations", f"{card_key}/ipConfigurations/main", place), {})
        own = {"vmId": str(uuid.uuid4()), "networkProfile": {"networkInterfaces": [{"id": card_key}]}}
        own |= {"location": scale_set["location"], "hardwareProfile": {"vmSize": scale_set["sku"]["name"]}}
        records.add("instances", key, model | own)


COMPLETERS: dict[str, networking.Completer] = {
    "VirtualMachine": _machine,
    "Disk": _disk,
    "VirtualMachineScaleSet": _scale_set,
}
