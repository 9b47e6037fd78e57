"""One fake host of the simulator, which acts out each of our scripts in a method of its own."""

import base64
import contextlib
import ipaddress
import itertools
import json
import re
from datetime import UTC, datetime, timedelta

import asyncssh
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from slipway.host.inventory import COMPONENTS, MANIFESTS
from slipway.host.remote import BEGIN
from slipway.provider.kubeadm.authority.progress import EXPOSED
from slipway.provider.kubeadm.decide import admin_access
from slipway.provider.kubeadm.decide.network_check import NAME as NETWORK_CHECK
from slipway.provider.kubeadm.decide.object_drift import ADD_ONS, DIGEST, OBJECTS, REQUEST, by_key
from slipway.provider.kubeadm.status.api_facts import UNWIPED
from tests.support import archives
from tests.support.fakes import autoscaler
from tests.support.simulated_health import Health, KubeletTls
from tests.support.simulated_local_proxy import LocalProxy

WITHOUT_EFFECT = (
    "adopt",
    "adopted",
    "azure-keys",
    "azure-mounts",
    "can-restore",
    "check-storage",
    "copies",
    "disk-space",
    "firewall",
    "forward-ipv6",
    "hand-over",
    "images",
    "packages",
    "inspect",
    "keep-copy",
    "rotate-join-token",
    "kernel",
    "list-backups",
    "own-etcd-folder",
    "read-copy",
    "read-file",
    "remove-unit",
    "restore-stored",
    "rewrite-secrets",
    "stale-tokens",
    "take-inventory",
    "unmanage",
    "update-packages",
    "upload",
    "wait-healthy",
)
"""Scripts that succeed, print nothing and change nothing on a fake host. `upload` stands for `Remote.upload`."""
_QUOTED = "'[^']*'|\"'\""  # all that shlex.quote writes


class ScriptFailedError(Exception):
    pass


def values_of(script):
    """shlex would do, but is too slow for hundreds of hosts."""
    written = re.finditer(rf"""(?:{_QUOTED}|[^\s'"])+""", script.partition("{\n")[2])
    unquoted = (re.sub(_QUOTED, lambda part: part[0][1:-1], word[0]) for word in written)
    words = itertools.takewhile(lambda word: word != "#", unquoted)
    pairs = (word.partition("=")[::2] for word in words)
    return {name: list(iter(words.__next__, ")")) if value == "(" else value for name, value in pairs}


def certificate(life):
    key, name, now = ed25519.Ed25519PrivateKey.generate(), x509.Name([]), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + life)
    return builder.sign(key, None).public_bytes(serialization.Encoding.PEM).decode()


def merge_patch(target, patch):
    for key, value in patch.items():
        if isinstance(value, dict):
            merge_patch(target.setdefault(key, {}), value)
        elif value is None:
            target.pop(key, None)
        else:
            target[key] = value


class Host(KubeletTls, Health, LocalProxy):
    def __init__(self, world, name, address):
        self.world, self.name, self.address = world, name, address
        self.key = asyncssh.generate_private_key("ssh-ed25519")
        self.port, self.server, self.connections = 0, None, []
        self.memory_mib, self.sudo, self.is_cut_off = 4096, True, False
        self.is_ruined = False
        self.machine_id, self.more_facts = f"id-of-{name}", []
        self.wipe()

    def wipe(self):
        self.stamp, self.fetched, self.files = {}, set(), {}
        self.kubelet = self.control_plane = self.max_pods = None
        self.containerd, self.boot, self.keys = "1.7.24", 0, None
        self.runtime, self.kubelet_config = {}, ""
        self.custom, self.edited, self.hooks, self.aside = {}, "", [], False

    def do_observe_ipv6(self, **_):
        return f"address 2001:db8::{self.address.rpartition('.')[2]} valid_lft forever\nlistening eth0"

    def do_observe(self, **_):
        lines = [
            "system=debian \nsystem_name=Debian\nmachine=x86_64\ncpus=2\ncgroup=cgroup2fs\nsystemd=",
            f"memory_kib={self.memory_mib * 1024}\nssh_address={self.address}\ninterface={self.address} eth0 1500",
            *(f"stamp.{key}={value}" for key, value in self.stamp.items()),
            *(f"fetched={version}\nactive=containerd\ncontainerd={self.containerd}" for version in self.fetched),
            f"boot_id={self.boot}\nmachine_id={self.machine_id}\nnetwork=eth0 {self.address}/24",
            *self.more_facts,
            *(f"api_server={server}" for server in self.api_servers),
            *(f"inventory.host_setting={text}" for text in [self.edited] if text),
        ]
        lines += [f"runtime.{key}={base64.b64encode(text.encode()).decode()}" for key, text in self.runtime.items()]
        if (config := "/etc/containerd/config.toml") in self.files:
            lines.append(f"runtime.file={config} {base64.b64encode(self.files[config].encode()).decode()}")
        if self.kubelet:
            lines.append(f"kubelet=v{self.kubelet}\nactive=kubelet\nremnant=/etc/kubernetes/kubelet.conf")
        if self.control_plane:
            lines += [f"remnant={MANIFESTS}/{name}.yaml" for name in COMPONENTS]
            lines += ["verifies_kubelets="] * self.verifies_kubelets
            lines.append(f"control_plane=v{self.control_plane}\nnotAfter=Jan  2 03:04:05 2099 GMT")
        return "\n".join(lines)

    def do_probe(self, awaited, **_):
        """Everything arrives, but for packets whose key, in hex, holds one of `world.dropped`."""
        return "\n".join(line for line in awaited if not any(part in line for part in self.world.dropped))

    def do_pod_probe(self, pods, service, dns_query, **_):
        cut = {self.world.pod_address(name) for name in self.world.blocked & self.world.nodes.keys()}
        cut |= {*self.world.wrong_pod_addresses.values()}
        answered = (
            [] if self.stamp["node"] in self.world.blocked else [address for address in pods if address not in cut]
        )
        reply = base64.b64encode(base64.b64decode(dns_query) + ipaddress.IPv4Address(service).packed).decode()
        return "\n".join([*(f"refused {address}" for address in answered), f"open {service}", f"dns {reply}"])

    def do_mirrors(self, urls, **_):
        return "\n".join(f"{index} 0 200 " for index in range(len(urls)))

    def do_network_clues(self):
        return "forwarding=1\nbird=active\nroutes=2"

    def do_write_marker(self, keys, values):
        self.stamp |= zip(keys, values, strict=True)

    def do_files(self, paths, contents, **_):
        self.files |= zip(paths, contents, strict=True)
        self.aside = self.aside and "/etc/keepalived/keepalived.conf" not in paths

    def do_host_files(self, paths, contents, owners, modes, **_):
        self.custom["files"] = dict(zip(paths, zip(contents, owners, modes, strict=True), strict=True))
        self.edited = ""

    def do_host_packages(self, packages, **_):
        self.custom["packages"] = packages

    def do_host_kernel(self, modules, names, values):
        self.custom |= {"modules": modules, "sysctls": dict(zip(names, values, strict=True))}

    def do_node_problems(self, **_):
        """A file at the path `/etc/breaks` stands for a harmful setting, and the package `ruins` for lasting harm."""
        self.is_ruined |= "ruins" in self.custom.get("packages", ())
        members = self.world.members.values()
        problems = {
            "NOT_READY": self.is_ruined or "/etc/breaks" in self.custom.get("files", {}),
            "API_UNREACHABLE": not self.kubelet or sum(each.in_etcd for each in members) <= len(members) // 2,
            "ETCD_PEER_UNHEALTHY": self in members and not all(each.in_etcd for each in members),
        }
        return "\n".join(problem for problem, holds in problems.items() if holds)

    def do_repair(self, files, units, **_):
        """Tests put lines such as `inventory.file=edited PATH` in `more_facts`."""
        repaired = [*(f" {path}" for path in files), *(f"={unit}," for unit in units if unit)]
        self.more_facts = [line for line in self.more_facts if not any(part in line for part in repaired)]

    def do_init_phase(self, phase, **_):
        written = [each for each in OBJECTS.values() if each.phase == phase]
        if phase not in ADD_ONS:
            self.world.objects |= {each.key: each.reference for each in written}
        return "\n---\n".join(json.dumps(each.reference | {"spec": {}}) for each in written)

    def do_hook(self, text, **_):
        self.hooks.append((text, self.stamp.get("phase", "")))

    def do_drain_hook(self, hook, text, node, reason, **_):
        """Fails if its text is one of `world.failing_hooks`."""
        self.world.events.append(f"hook {hook} {reason} {node} on {self.name}")
        if text in self.world.failing_hooks:
            raise ScriptFailedError(f"error: hooks.{hook} of {node} ended with status 1: {text}")

    def do_containerd(self, version, action, **_):
        if action != "fetch":
            self.containerd, self.stamp["pinned"] = version or self.containerd, version

    def do_containerd_config(self, paths, contents, written, settings, digest, **_):
        self.files |= zip(paths, contents, strict=True)
        self.runtime, self.stamp["runtime"] = {"written": written, "settings": settings}, digest

    def do_containerd_release(self, version, action, **_):
        if action == "install":
            self.containerd, self.runtime["upstream"] = version, ""

    def do_reboot(self):
        self.boot += 1
        self.do_kubelet(self.kubelet)

    def do_read_keys(self):
        return self.keys

    def do_load_keys(self, config):
        self.keys = config

    def do_upload_config(self, config, **_):
        found = re.search(r'"maxPods": *(\d+)', config)
        self.world.max_pods = found and int(found[1])
        _, self.world.stored, kubelet, _ = config.split("\n---\n")
        self.world.kubelet_config = {"metadata": {}, "data": {"kubelet": kubelet}}

    def do_binaries(self, version, **_):
        self.fetched.add(version)

    def do_image_names(self, **_):
        return "registry.k8s.io/pause:3 registry.k8s.io/kube-proxy:v1 registry.k8s.io/etcd:3"

    def do_clock(self):
        return str(int(datetime.now(UTC).timestamp()))

    def do_init(self, version, config, restored, encryption, **_):
        self.keys = encryption or self.world.archived_keys
        self.do_upload_config(config)
        self.world.version, self.world.members = version, {}
        self.world.admins = [admin_access.subject("Group", admin_access.GROUP)]
        self.world.objects = {key: each.reference | {"spec": {}} for key, each in OBJECTS.items()}
        self._register(version, json.loads(config.split("\n---\n")[0]), control_plane=True)
        self.stamp |= {"phase": "founded", "restored": restored}

    def do_join(self, version, config, authorities, **_):
        self.keys = base64.b64decode(authorities).decode()
        config = json.loads(config)
        if config["discovery"]["tlsBootstrapToken"] not in self.world.tokens:
            raise ScriptFailedError("error: the token is not valid")
        self._register(version, config, control_plane="controlPlane" in config)
        self.stamp["phase"] = "joined"

    def _register(self, version, config, control_plane):
        name, self.max_pods = config["nodeRegistration"]["name"], self.world.max_pods
        if control_plane:
            self.control_plane, self.world.members[next(self.world.counter)] = version, self
            self.take_verification()
        labels = {"node-role.kubernetes.io/control-plane": ""} if control_plane else {}
        self.world.nodes[name] = {
            "metadata": {"name": name, "labels": labels, "resourceVersion": "1"},
            "spec": {
                "podCIDR": f"10.244.{next(self.world.counter) % 256}.0/24",
                "taints": config["nodeRegistration"]["taints"],
            },
        }
        if "2001:db8::" in str(config["nodeRegistration"]["kubeletExtraArgs"]):
            spec = self.world.nodes[name]["spec"]
            spec["podCIDRs"] = [spec["podCIDR"], f"fd00:10:244:{spec['podCIDR'].split('.')[2]}::/64"]
        self.do_kubelet(version, paths=[])

    def do_kubelet_settings(self):
        return f"config={base64.b64encode(self.kubelet_config.encode()).decode()}"

    def do_kubelet(self, version, paths=None, contents=(), **_):
        self.kubelet = version
        servers = [member.control_plane for member in self.world.members.values() if member.control_plane]
        if not self.control_plane and any(version.split(".")[1] > server.split(".")[1] for server in servers):
            self.world.skewed.add(self.name)
        if paths is not None:
            self.files |= zip(paths, contents, strict=True)
            self.kubelet_config = self.world.kubelet_config["data"]["kubelet"]
        self.world.nodes[self.stamp["node"]]["status"] = {
            "addresses": [{"type": "InternalIP", "address": self.address}],
            "nodeInfo": {"kubeletVersion": f"v{version}", "bootID": str(self.boot), "machineID": self.machine_id},
            "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": str(next(self.world.counter))}],
        }

    def do_upgrade(self, version, action, **_):
        self.control_plane, self.max_pods = self.control_plane and version, self.world.max_pods
        self.take_verification()
        self.world.version = version if action.startswith("apply") else self.world.version

    def do_await_scripts(self):
        self.aside = self.aside and self.stamp.get("phase") != "joined"

    def do_vip_release(self, leaving):
        self.aside = True
        if leaving == "true":
            self.control_plane, self.stamp["phase"] = None, "joining"

    def do_reset(self, cluster_id, name, **_):
        if (self.stamp.get("cluster"), self.stamp.get("node")) == (cluster_id, name):
            self.kubelet = self.control_plane = None
            self.stamp = {key: self.stamp[key] for key in ("cluster", "node", "claim", "prepared") if key in self.stamp}

    def do_release(self, claim):
        if self.stamp.get("claim") == claim:
            return "member" if self.stamp.get("phase") == "joined" else self.wipe()
        return None

    def do_serving(self, cluster_id):
        members = self.world.members.values()
        quorum = sum(member.in_etcd for member in members) > len(members) // 2
        if not (self.stamp.get("cluster") == cluster_id and self.control_plane and self in members and quorum):
            raise ScriptFailedError("error: its API server is not ready")
        return self.world.authority + "etcd is full\n" * self.world.etcd_is_full

    @property
    def is_running(self):
        return bool((self.server or self.is_cut_off) and self.kubelet)

    in_etcd = is_running

    def do_read_pki(self):
        return base64.b64encode((self.keys or "fake").encode()).decode()

    def do_archive(self, about):
        return archives.packed(about)

    def do_admin_credentials(self, validity, group, **_):
        self.world.issued_group = group
        pem = certificate(timedelta(seconds=int(validity[:-1])))
        user = {
            "client-certificate-data": base64.b64encode(pem.encode()).decode(),
            "client-key-data": "planted-admin-key",
        }
        return json.dumps({"users": [{"user": user}]})

    def do_etcd_members(self):
        members = self.world.members.items()
        urls = {number: [f"https://{host.address}:2379"] for number, host in members}
        listing = [{"ID": n, "name": host.name, "peerURLs": urls[n], "clientURLs": urls[n]} for n, host in members]
        health = [{"endpoint": urls[number][0], "health": host.in_etcd} for number, host in members]
        return f"{json.dumps({'members': listing})}\n{json.dumps(health)}"

    def do_etcdctl(self, arguments):
        self.world.events.append(f"leave-etcd {self.world.members.pop(int(arguments[2], 16)).name}")
        self.world.fewest_members = min(self.world.fewest_members, len(self.world.members))

    def do_kubectl(self, arguments, input):
        world = self.world
        if world.etcd_is_full and {"apply", "patch"} & set(arguments):
            raise ScriptFailedError("Error from server: etcdserver: mvcc: database space exceeded")
        if (answer := self.proxy_kubectl(arguments, input)) is not None:
            return answer
        if (answer := self.kubectl_for_tls(arguments, input)) is not None:
            return answer
        if (answer := world.add_ons.kubectl(arguments, input)) is not None:
            return answer
        match [word for word in arguments if not word.startswith("--")]:
            case ["get"] if input == REQUEST:
                return json.dumps({"items": list(world.objects.values())})
            case ["apply"] if DIGEST in input or "--field-manager=kubeadm" in arguments:
                applied = json.loads(input)
                for key, each in by_key(applied.get("items", [applied])).items():
                    merge_patch(world.objects.setdefault(key, {}), each)
            case ["get", "clusterrolebinding", admin_access.GROUP]:
                return json.dumps(admin_access.binding(world.admins))
            case ["apply"] if '"kubeadm:' in input and json.loads(input)["kind"] == "ClusterRoleBinding":
                if json.loads(input)["metadata"]["name"] == admin_access.GROUP:
                    world.admins = json.loads(input)["subjects"]
            case ["get", "clusterrolebindings,rolebindings"]:
                return json.dumps({"items": [admin_access.binding(world.admins)]})
            case ["rollout", "status", _]:
                pass
            case ["get", "nodes"]:
                return json.dumps({"items": list(world.nodes.values())})
            case ["get", "pods"] if NETWORK_CHECK in str(arguments):
                return json.dumps({"items": [world.test_pod(name) for name in world.nodes if world.tests_network]})
            case ["get", "leases"]:
                running = {host.stamp.get("node") for host in world.hosts.values() if host.is_running}
                times = {name: str(next(world.counter) if name in running else 0) for name in world.nodes}
                leases = [{"metadata": {"name": name}, "spec": {"renewTime": time}} for name, time in times.items()]
                return json.dumps({"items": leases})
            case ["get", "service/kube-dns"]:
                return "10.96.0.10"
            case ["apply"] if NETWORK_CHECK in input:
                world.tests_network, world.network_tests = True, world.network_tests + (not world.tests_network)
            case ["delete", "pod", *names]:
                world.wrong_pod_addresses = {k: v for k, v in world.wrong_pod_addresses.items() if k not in names}
            case ["delete", "daemonset", _]:
                world.tests_network = False
            case ["get", "pods"]:
                return json.dumps({"items": []})
            case ["get", "node", name]:
                return json.dumps(world.nodes[name]) if name in world.nodes else ""
            case ["get", "configmap/kubeadm-config"] if "ClusterConfiguration" in arguments[-1]:
                return world.stored
            case ["patch", "configmap/kubeadm-config"]:
                world.stored = json.loads(input)["data"]["ClusterConfiguration"]
            case ["get", "configmap/kubeadm-config"]:
                return f"kubernetesVersion: v{world.version}"
            case ["get", "configmap/kubelet-config"]:
                return json.dumps(world.kubelet_config)
            case ["patch", "configmap/kubelet-config"]:
                merge_patch(world.kubelet_config, json.loads(input))
            case ["patch", "node", name]:
                merge_patch(world.nodes[name], json.loads(input))
            case ["delete", "node", name]:
                world.events.append(f"delete-node {name}")
                world.nodes.pop(name, None)
            case ["drain", name]:
                world.events.append(f"drain {name}")
                world.most_drained = max(world.most_drained, len(world.cordoned))
            case ["get", "runtimeclasses"]:
                return json.dumps({"items": list(world.classes.values())})
            case ["delete", "runtimeclass", name]:
                del world.classes[name]
            case ["apply"] if '"RuntimeClass"' in input:
                world.classes |= {each["handler"]: each for each in json.loads(input)["items"]}
            case ["apply"] if EXPOSED in input:
                world.api_answers[UNWIPED] = 200, json.loads(input)
            case ["apply"]:
                tokens = [secret["stringData"] for secret in json.loads(input)["items"]]
                world.tokens |= {f"{token['token-id']}.{token['token-secret']}" for token in tokens}
            case ["delete", "secret", *names]:
                world.tokens = {token for token in world.tokens if f"bootstrap-token-{token[:6]}" not in names}
            case ["get" | "delete", "secrets"] if "slipway/join-token" in str(arguments):
                return json.dumps({"items": autoscaler.token_secrets()})
            case other:
                raise AssertionError(other)
        return None

    async def handle(self, process):
        text = ""
        with contextlib.suppress(asyncssh.Error, OSError):
            text = (await process.stdin.read()).decode(errors="replace")
        if not text and "bash -s" in process.command:  # a spare session that was never needed
            return process.exit(0)
        if not self.sudo:
            process.stderr.write(b"sudo: a password is required\n")
            return process.exit(1)
        values = values_of(text)
        scripts = map(values_of, values["texts"]) if values.get("script") == "sequence" else [values]
        for index, own in enumerate(scripts):
            if index:
                if process.is_closing():
                    return None
                for stream in (process.stderr, process.stdout):
                    stream.write(f"{values['separator']}\n".encode())
            process.stdout.write(BEGIN.encode())
            try:
                output = await self.world.perform(self, own.pop("script", "upload"), own)
            except ScriptFailedError as failure:
                process.stderr.write(str(failure).encode())
                return process.exit(1)
            process.stdout.write(output if isinstance(output, bytes) else (output or "").encode())
        return process.exit(0)
