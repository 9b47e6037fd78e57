"""A fake of the requests with which the cluster's own add-ons are applied. Their pods are ready at once."""

import json

_READY = dict.fromkeys(("observedGeneration", "numberReady", "updatedNumberScheduled", "desiredNumberScheduled"), 1)
_READY |= dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas"), 1) | {"conditions": [{"status": "True"}]}
_LISTS = {
    "daemonsets,pods": "DaemonSet",
    "deployments,pods": "Deployment",
    "persistentvolumes": "PersistentVolume",
    "poddisruptionbudgets": "PodDisruptionBudget",
    "storageclasses": "StorageClass",
    "networkpolicies.networking.k8s.io": "NetworkPolicy",
    "apiservice/v1beta1.metrics.k8s.io": "APIService",
}


class AddOns:
    def __init__(self):
        self.objects = {}

    def add(self, *objects):
        for each in objects:
            spec = {"spec": {"replicas": 1} | each["spec"]} if each["kind"] == "Deployment" else {}
            live = {"status": _READY} | each | spec | {"metadata": each["metadata"] | {"generation": 1}}
            self.objects[each["kind"], each["metadata"]["name"]] = live

    def kubectl(self, arguments, stdin):
        """None for a request that is about something else."""

        def named():
            return [(each["kind"], each["metadata"]["name"]) for each in json.loads(stdin)["items"]]

        match [word for word in arguments if not word.startswith("--")]:
            case ["apply"] if "--field-manager=slipway-add-ons" in arguments:
                self.add(*json.loads(stdin)["items"])
                return ""
            case ["delete"] if "--filename=-" in arguments:
                self.objects = {key: each for key, each in self.objects.items() if key not in named()}
                return ""
            case ["get"] if "--show-managed-fields" not in arguments:
                return json.dumps({"items": [self.objects[key] for key in named() if key in self.objects]})
            case ["get", kinds] if kinds in _LISTS:
                return json.dumps({"items": [each for each in self.objects.values() if each["kind"] == _LISTS[kinds]]})
        return None
