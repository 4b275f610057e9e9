"""Importing this keeps one broken TLS connection of dask's from breaking the others.

OpenSSL queues its errors by thread. From version 3.4 a broken pipe is among them, and Python
leaves it in the queue (https://github.com/python/cpython/issues/148594). Every healthy connection
of that thread then reports it, so a scheduler that answers a peer which has just hung up drops
its workers and clients.

Clusters name this module in `--preload`, so it must not move.
"""

import ssl
from contextlib import suppress

from tornado.iostream import SSLIOStream

_spare = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_close_fd = SSLIOStream.close_fd


def _close_and_forget(self: SSLIOStream) -> None:
    """tornado closes a stream as soon as it fails, and on the same thread."""
    with suppress(ssl.SSLError):
        _spare.set_ciphers("none")  # `ssl` has no call to empty the queue, but this refusal does
    _close_fd(self)


SSLIOStream.close_fd = _close_and_forget  # type: ignore[method-assign, assignment]
