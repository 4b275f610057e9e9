"""A compiled Stan program, loaded with its data. `bridge.cpp` is the other side."""

import ctypes
import weakref
from collections import defaultdict
from ctypes import c_char_p, c_int, c_void_p
from pathlib import Path
from tempfile import TemporaryDirectory

from compstat_dist.errors import InputError
from compstat_dist.models.imported.pointers import CFunction
from compstat_dist.models.imported.program import Pointer

COORDINATES, PARAMETERS, EVERYTHING = range(3)  # the lists of names
_idle: defaultdict[bytes, list[ctypes.CDLL]] = defaultdict(list)  # by their file's contents


class Library:
    """It has a copy of the code to itself, so other threads may run the same program."""

    def __init__(self, binary: bytes, name: str, data: str) -> None:
        idle = _idle[binary]
        try:
            self._code = idle.pop()
        except IndexError:
            self._code = _load(binary)
        self._instance = self._code.construct(data.encode())
        weakref.finalize(self, _release, self._code, self._instance, idle).atexit = False
        if not self._instance:
            raise InputError(f"data: {name} cannot use them: {self.last_message()}")

    def last_message(self) -> str:
        return self._code.last_message().decode(errors="replace").replace("Exception: ", "").strip()

    def names(self, which: int) -> list[str]:
        """Of elements, as Stan spells them: `beta.2.1`."""
        return self._code.names(self._instance, which).decode().split()

    def function(self, name: str, width: int) -> CFunction:
        address = ctypes.cast(self._code[name], c_void_p).value
        assert address is not None
        return CFunction(Pointer(address, self._instance), width, self, self.last_message)


def _load(binary: bytes) -> ctypes.CDLL:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (path := Path(folder, "model.so")).write_bytes(binary)
        code = ctypes.CDLL(str(path))
    code.construct.argtypes, code.construct.restype = [c_char_p], c_void_p
    code.names.argtypes, code.names.restype = [c_void_p, c_int], c_char_p
    code.destroy.argtypes, code.last_message.restype = [c_void_p], c_char_p
    return code


def _release(code: ctypes.CDLL, instance: int | None, idle: list[ctypes.CDLL]) -> None:
    code.destroy(instance)
    idle.append(code)
