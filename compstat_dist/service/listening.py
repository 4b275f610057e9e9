"""Which address a cluster's processes may listen on."""

import errno
import ipaddress
import socket

from distributed.comm import get_address_host
from distributed.utils import get_ip

from compstat_dist.engine.execution.tls import VARIABLE
from compstat_dist.errors import InputError

LOOPBACK = "127.0.0.1"


def resolve(host: str) -> str:
    """One IP address, so that the address that we judge is the one that we bind."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"{host!r} is neither an IP address nor a known host name.") from None
    return str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0])


def facing(scheduler: str) -> str:
    """This machine's address on the route to `scheduler`, which must be able to call back."""
    try:
        host = get_address_host(scheduler)
    except ValueError as error:
        raise InputError(f"--scheduler: {scheduler!r} is not an address ({error}).") from None
    return str(get_ip(resolve(host)))


def require_protection(ip: str, encrypted: bool, insecure: bool) -> None:
    if not (encrypted or insecure or ipaddress.ip_address(ip).is_loopback):
        raise InputError(
            f"Refusing to listen on {ip} without TLS: whoever can reach a scheduler or a worker "
            "can run any code as you. Make certificates with `compstat cluster certs FOLDER`, set "
            f"{VARIABLE}=FOLDER and use tls:// addresses; or, on a network where you trust "
            "everyone, pass --insecure."
        )


def require_free(ip: str, port: int) -> None:
    try:
        _bind(ip, port)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} on {ip} is in use, perhaps by another cluster. "
                "Choose another with --port; 0 takes any that is free."
            ) from None
        if error.errno == errno.EADDRNOTAVAIL:
            raise InputError(f"--host: {ip} is not an address of this machine.") from None
        raise InputError(f"Cannot listen on port {port} of {ip}: {error.strerror}.") from None


def free_or_any(ip: str, port: int) -> int:
    try:
        _bind(ip, port)
    except OSError:
        return 0
    return port


def _bind(ip: str, port: int) -> None:
    with socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        trial.bind((ip, port))
