"""A seccomp filter for the few system calls that namespaces and Landlock leave open."""

import errno
import os
import struct
from typing import NamedTuple


class _Machine(NamedTuple):
    architecture: int  # The number is that of the kernel's audit system.
    keyring_calls: tuple[int, ...]
    fallocate: int


_MACHINES = {
    "x86_64": _Machine(0xC000003E, (248, 249, 250), 285),
    "aarch64": _Machine(0xC00000B7, (217, 218, 219), 47),
}
_IO_URING_SETUP = 425
_FIRST_X32_CALL = 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET = 0, 4
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


def call_filter() -> bytes:
    """The filter's code, or nothing on a processor whose calls are not listed here."""
    machine = _MACHINES.get(os.uname().machine)
    if machine is None:
        return b""
    refused = {
        # The operator's keyring, with any Kerberos tickets, is inherited through every namespace.
        **dict.fromkeys(machine.keyring_calls, errno.ENOSYS),
        # This takes a whole disk at once, too fast for a cap. Programs fall back to writing.
        machine.fallocate: errno.EOPNOTSUPP,
        # This makes calls that no filter sees.
        _IO_URING_SETUP: errno.ENOSYS,
    }
    unknown = (_RETURN, 0, 0, _FAIL | errno.ENOSYS)
    code = [
        (_LOAD, 0, 0, _ARCHITECTURE_OFFSET),
        (_IF_EQUAL, 1, 0, machine.architecture),
        unknown,
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        (_IF_AT_LEAST, 0, 1, _FIRST_X32_CALL),
        unknown,
    ]
    for number, error in refused.items():
        code += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _FAIL | error)]
    code.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("HBBI", *instruction) for instruction in code)
