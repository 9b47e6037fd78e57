"""What a kubelet serves, parsed from the output of kubelet-certificates.sh."""

import enum


class Served(enum.Enum):
    """The result of a TLS handshake with a kubelet. The values are curl's exit statuses."""

    TRUSTED = 0
    NOTHING = 35
    UNTRUSTED = 60
    """Self-signed, expired, or for another address."""
    NO_ANSWER = -1

    @classmethod
    def _missing_(cls, value: object) -> "Served":
        return cls.NO_ANSWER
