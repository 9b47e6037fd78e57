"""Refuses to rehearse a stack on Hetzner, for which the lab has no fake yet."""

from typing import NoReturn

from slipway.errors import SlipwayError
from slipway.lab.rehearsal.clouds import Adapter


def _refuse(*_: object) -> NoReturn:
    raise SlipwayError("The lab has no fake of Hetzner yet.", "Run `slipway validate` instead.")


ADAPTER = Adapter(move=_refuse, start=_refuse, connect=_refuse)
