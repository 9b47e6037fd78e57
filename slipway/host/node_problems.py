"""What a running node may lack, by the names that node-problems.sh prints."""

import enum


class Problem(enum.StrEnum):
    """Each value is the sentence for people."""

    NO_DNS = "names no longer resolve"
    SSHD_MISCONFIGURED = "sshd would not start with its configuration"
    CONTAINERD_STOPPED = "containerd is not running"
    KUBELET_STOPPED = "kubelet is not running"
    API_SERVER_NOT_READY = "its API server is not ready"
    ETCD_PEER_UNHEALTHY = "another member of etcd is unhealthy"
    API_UNREACHABLE = "it cannot reach the API"
    NOT_READY = "the node is not Ready"
