"""Go programs that only tests run. Each is built once from its module in `go/`, and kept in the lab's cache."""

import pathlib

from slipway.lab.core import golang

_MODULES = pathlib.Path(__file__).parent / "go"


def kwok():
    return golang.build("kwok", "sigs.k8s.io/kwok/cmd/kwok", modules=_MODULES)


def cilium_operator():
    return golang.build("cilium", "github.com/cilium/cilium/operator", tags="ipam_provider_operator", modules=_MODULES)


def autoscaler():
    return golang.build("autoscaler", ".", modules=_MODULES)


def e2e_suite():
    return golang.build("conformance", "k8s.io/kubernetes/test/e2e", modules=_MODULES, test=True)


def ginkgo():
    return golang.build("conformance", "github.com/onsi/ginkgo/v2/ginkgo", modules=_MODULES)


def agnhost():
    return golang.build("conformance", "k8s.io/kubernetes/test/images/agnhost", modules=_MODULES)


def add_on(name):
    packages = {
        "metrics-server": "sigs.k8s.io/metrics-server/cmd/metrics-server",
        "local-path-provisioner": "github.com/rancher/local-path-provisioner",
    }
    return golang.build("add_ons", packages[name], modules=_MODULES)


def nonewprivs():
    return golang.build("conformance", "k8s.io/kubernetes/test/images/nonewprivs", modules=_MODULES)
