"""The fake for an Azure subscription, without machines, and short ways to fill it."""

import base64

from slipway.lab.fakes.azure.kinds import KINDS
from slipway.lab.fakes.azure.records import SUBSCRIPTION, TENANT
from slipway.lab.fakes.azure.subscription import FOLDER_VARIABLE, Subscription
from tests.support.fakes.plugins import add_command_and_tls

GROUP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/test"
STANDARD = {"sku": {"name": "Standard"}}
SECRETS_USER, CONTRIBUTOR = "4633458b-17de-408a-b874-0445c86b69e6", "b24988ac-6180-42a0-ab88-20f7382dd24c"


def key_of(kind, *names, scope=None):
    given = dict(zip(KINDS[kind].path_keys, [scope or "test", *names], strict=True))
    return KINDS[kind].path.format(subscriptionId=SUBSCRIPTION, **given)


def ref(record):
    return {"id": record["id"]}


class StandInAzure(Subscription):
    def attach(self, project):
        add_command_and_tls(project)
        project.env[FOLDER_VARIABLE] = str(self.state_file.parent)
        return self

    def all(self, kind):
        return self.records.of(kind)

    def add(self, kind, /, *names, scope=None, **body):
        return self.put(kind, key_of(kind, *names, scope=scope), {"location": "westeurope", **body})

    def add_network(self):
        """The group `test`, and in it the subnet 10.0.0.0/24 with a NAT gateway. Returns the subnet."""
        self.add("ResourceGroup")
        self.add("VirtualNetwork", "net", addressSpace={"addressPrefixes": ["10.0.0.0/16"]})
        gateway = self.add("NatGateway", "out", publicIpAddresses=[ref(self.add_address("out"))])
        return self.add("Subnet", "net", "main", addressPrefix="10.0.0.0/24", natGateway=ref(gateway))

    def add_address(self, name):
        label = {"domainNameLabel": f"{name}-label"}
        return self.add("PublicIPAddress", name, publicIPAllocationMethod="Static", dnsSettings=label, **STANDARD)

    def add_rule(self, group, name, priority, source, port, access="Allow", scope=None):
        rule = {"priority": priority, "direction": "Inbound", "access": access, "protocol": "Tcp"}
        rule |= {"sourceAddressPrefix": source, "sourcePortRange": "*", "destinationAddressPrefix": "*"}
        return self.add("SecurityRule", group, name, scope=scope, destinationPortRange=str(port), **rule)

    def add_balancer(self, name, port, scope=None, **front):
        """Returns a reference to its pool."""
        parts = {"frontendIPConfiguration": "frontendIPConfigurations", "backendAddressPool": "backendAddressPools"}
        rule = {key: {"id": f"$self/{where}/main"} for key, where in {**parts, "probe": "probes"}.items()}
        probe = {"name": "main", "protocol": "Http", "port": port, "requestPath": "/", "intervalInSeconds": 1}
        made = self.add(
            "LoadBalancer",
            name,
            scope=scope,
            frontendIPConfigurations=[{"name": "main", **front}],
            backendAddressPools=[{"name": "main"}],
            probes=[probe],
            loadBalancingRules=[
                {"name": "main", "protocol": "Tcp", "frontendPort": port, "disableOutboundSnat": True, **rule}
            ],
            **STANDARD,
        )
        return ref(made["backendAddressPools"][0])

    def add_card(self, name, place=(), **more):
        subnet = {"id": key_of("Subnet", "net", "main")}
        return self.add(
            "NetworkInterface", name, ipConfigurations=[{"name": "a", "subnet": subnet, **dict(place)}], **more
        )

    def add_vm(self, name, script="", key=None, disk=(), data=(), image=None, **more):
        """On the interface of its name, which is made if it is not there."""
        card = self.get(key_of("NetworkInterface", name)) or self.add_card(name)
        storage = {"osDisk": {"createOption": "FromImage", **dict(disk)}, "dataDisks": list(data)}
        storage |= {"imageReference": image} if image else {}
        system = {"computerName": name, **_system(script, key)}
        network = {"networkInterfaces": [ref(card)]}
        return self.add(
            "VirtualMachine", name, osProfile=system, storageProfile=storage, networkProfile=network, **more
        )

    def add_scale_set(self, name, script="", sku=(), **more):
        place = {"name": "a", "subnet": {"id": key_of("Subnet", "net", "main")}}
        profile = {
            "osProfile": {"computerNamePrefix": name, **_system(script, None)},
            "networkProfile": {"networkInterfaceConfigurations": [{"name": "a", "ipConfigurations": [place]}]},
        }
        body = {"sku": {"name": "Standard_D2s_v5", **dict(sku)}, "upgradePolicy": {"mode": "Manual"}}
        return self.add("VirtualMachineScaleSet", name, virtualMachineProfile=profile, **body, **more)

    def add_identity(self, name):
        """Returns it, and what gives it to a machine."""
        made = self.add("UserAssignedIdentity", name)
        return made, {"type": "UserAssigned", "userAssignedIdentities": [made["id"]]}

    def add_secret(self, vault, name, value):
        self.add("Vault", vault, properties={"tenantId": TENANT, "enableRbacAuthorization": True})
        return self.add("Secret", vault, name, properties={"value": value})

    def grant(self, principal, role, scope):
        name = f"00000000-0000-4000-8000-{self.revision:012}"
        definition = f"/subscriptions/{SUBSCRIPTION}/providers/Microsoft.Authorization/roleDefinitions/{role}"
        return self.add("RoleAssignment", name, scope=scope, principalId=principal, roleDefinitionId=definition)


def _system(script, key):
    keys = [{"path": "/home/azure/.ssh/authorized_keys", "keyData": key}] if key else []
    data = base64.b64encode(script.encode()).decode()
    return {"adminUsername": "azure", "customData": data, "linuxConfiguration": {"ssh": {"publicKeys": keys}}}
