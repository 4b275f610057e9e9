"""The lease that gives a store one writer, on S3 or on a file system without locks.

It is one object, only ever replaced conditionally and never twice with the same bytes. Its holder
rewrites it every second. Others judge the holder by how long they themselves have seen it stay
the same, so no two clocks are compared.
"""

import json
import math
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from compstat_dist.errors import StoreError, warn
from compstat_dist.store.backends import PRIVATE
from compstat_dist.store.bucket import Conflict, Outage, Stored
from compstat_dist.store.liveness import Liveness, is_alive

KEY = f"{PRIVATE}/lease"
RENEW_SECONDS = 1.0
TRUST_SECONDS = 3.0  # a holder whose last renewal is older renews before it writes
QUIET_SECONDS = 4.0  # readers take a holder that is silent for this long to be dead
LAPSE_SECONDS = 30.0  # and another driver takes its place after this long
_LOOK_SECONDS = 0.2
_CLAIMS = 6  # refused in a row; another driver's success explains one


class Conditional(Protocol):
    """Objects that can be replaced on condition of their version, as a `Bucket`'s can."""

    location: str
    quoted: bool

    def get(self, key: str) -> Stored | None: ...

    def put(self, key: str, data: bytes, version: str | None, small: bool = ...) -> str: ...


class _Record(NamedTuple):
    version: str | None = None
    holder: str | None = None
    sign: dict[str, Any] | None = None


@dataclass
class _Watch:
    """What successive looks at a lease have shown."""

    version: str | None = None
    looked: float = -math.inf
    renewed_after: float = -math.inf
    silence: float = 0.0

    def see(self, version: str | None) -> None:
        now = time.monotonic()
        if version == self.version:
            # A long gap may have been an outage, in which the holder could not renew.
            self.silence += min(now - self.looked, RENEW_SECONDS)
        else:
            self.version, self.renewed_after, self.silence = version, self.looked, 0.0
        self.looked = now


_watches: dict[str, _Watch] = {}  # by location, so that only a process's first question waits
_watching = threading.Lock()


class Lease:
    """Any method but `release` may raise `Outage`, and can then be called again."""

    def __init__(self, bucket: Conditional) -> None:
        self._bucket, self._token = bucket, uuid.uuid4().hex
        self._version: str | None = None  # of our last write, while we hold the lease
        self._renewed = (-math.inf, -math.inf)  # when that was sent, by two clocks
        self._liveness: Liveness | None = None
        self._lock, self._ending = threading.Lock(), threading.Event()
        self.inherited = False  # whether the last holder may still have writes under way

    def _read(self) -> _Record:
        if (stored := self._bucket.get(KEY)) is None:
            return _Record()
        try:
            content = json.loads(stored.data)
            return _Record(stored.version, content["holder"], content["sign"])
        except (ValueError, KeyError, TypeError):  # it lapses like any other
            return _Record(stored.version, "unknown")

    def _write(self, version: str | None, holder: str | None) -> None:
        sign = self._liveness.sign if holder and self._liveness else None
        data = json.dumps({"holder": holder, "sign": sign, "nonce": uuid.uuid4().hex}).encode()
        sent = time.monotonic(), time.time()
        self._version = self._bucket.put(KEY, data, version, small=True)
        self._renewed = sent

    def _rewrite(self, holder: str | None) -> None:
        while self._version is not None:
            with suppress(Conflict):
                return self._write(self._version, holder)
            # Another driver has written, or we have and the reply was lost.
            record = self._read()
            if record.version == self._version:
                raise Outage("its server refuses a renewal of the lease")
            self._version = record.version if record.holder == self._token else None

    def is_held(self) -> bool:
        """Whether a live driver has it."""
        while (record := self._read()).holder is not None:
            if (present := is_alive(record.sign)) is not None:
                return present
            with _watching:
                watch = _watches.setdefault(self._bucket.location, _Watch())
                watch.see(record.version)
                if watch.looked - watch.renewed_after < QUIET_SECONDS:
                    return True
                if watch.silence >= QUIET_SECONDS:
                    break
            time.sleep(_LOOK_SECONDS)
        return False

    def acquire(self) -> bool:
        """Take it, waiting for a silent holder's to lapse. False if its holder lives."""
        self._liveness = self._liveness or Liveness()
        if not self._claim():
            return False
        self._require_conditions()
        self._ending = threading.Event()
        threading.Thread(target=self._keep, args=[self._ending], daemon=True).start()
        return True

    def _claim(self) -> bool:
        """Write it, and so prove that the server takes a write on condition of the right version.

        Ceph refuses every version that is in quotes, so after some refusals they are left off.
        """
        for tries in range(_CLAIMS):
            self._bucket.quoted = tries < _CLAIMS // 2
            try:
                while (record := self._await_vacancy()) is not None:
                    self.inherited |= record.holder not in (None, self._token)
                    self._write(record.version, self._token)
                    if record.version is not None:
                        break
                return record is not None
            except Conflict:
                time.sleep(_LOOK_SECONDS)
        raise StoreError(
            f"The server of {self._bucket.location} refuses conditional writes (If-Match) even "
            "when their condition holds, so no driver can take its lease. Upgrade it, or use a "
            "folder."
        )

    def _await_vacancy(self) -> _Record | None:
        watch, told = _Watch(), False
        while (record := self._read()).holder not in (None, self._token):
            watch.see(record.version)
            present = is_alive(record.sign)
            if present or watch.renewed_after > -math.inf:
                return None
            if present is False or watch.silence >= LAPSE_SECONDS:
                break
            if watch.silence >= QUIET_SECONDS and not told:
                told = True
                warn(
                    f"The last driver of {self._bucket.location} has gone silent. Waiting "
                    f"{LAPSE_SECONDS - watch.silence:.0f} s for its lease to lapse."
                )
            time.sleep(_LOOK_SECONDS)
        return record

    def _require_conditions(self) -> None:
        for wrong in (None, f'"{"0" * 32}"'):
            with suppress(Conflict):
                self._write(wrong, self._token)
                raise StoreError(
                    f"The server of {self._bucket.location} ignores conditional writes (If-Match "
                    "and If-None-Match), so two drivers could damage the store. Upgrade it, or "
                    "use a folder."
                )

    def _keep(self, ending: threading.Event) -> None:
        while not ending.wait(RENEW_SECONDS):
            # The driver's next write meets the same trouble, and reports it.
            with suppress(Outage, StoreError, OSError), self._lock:
                self._rewrite(self._token)

    def renew(self) -> None:
        """Prove that nobody else has held the lease since we took it, or fail."""
        with self._lock:
            self._rewrite(self._token)
        if self._version is None:
            raise StoreError(
                f"This driver lost its lease on {self._bucket.location}: another took over while "
                "it was frozen or cut off. It has stopped writing, and the store is the other's."
            )

    def confirm(self) -> None:
        """Fail unless the lease is ours, and far from lapsing."""
        steady, wall = self._renewed  # the steady clock stands still while a laptop sleeps
        age = max(time.monotonic() - steady, time.time() - wall)
        if self._version is None or age > TRUST_SECONDS:
            self.renew()

    def release(self) -> None:
        """One attempt, since a lease that stays behind lapses."""
        self._ending.set()
        with self._lock:
            with suppress(Outage, StoreError, OSError):
                self._rewrite(None)
            self._version = None
            if self._liveness is not None:
                self._liveness.close()
                self._liveness = None
