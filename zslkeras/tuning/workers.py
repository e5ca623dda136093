"""Telling the chief of a distributed search from its workers."""

import os

from zslkeras.support.errors import InputError


def is_worker() -> bool:
    address = os.environ.get("KERASTUNER_ORACLE_IP")
    if address is None:
        return False
    if address not in ("127.0.0.1", "localhost", "[::1]"):
        raise InputError(
            f"KERASTUNER_ORACLE_IP is {address}. keras-tuner's port has no authentication, so use 127.0.0.1, "
            "and an SSH tunnel between machines."
        )
    for name in ("KERASTUNER_ORACLE_PORT", "KERASTUNER_TUNER_ID"):
        if name not in os.environ:
            raise InputError(f"KERASTUNER_ORACLE_IP is set, so set {name} too.")
    return "chief" not in os.environ["KERASTUNER_TUNER_ID"]
