"""Finding the certificates with which a process speaks TLS."""

import os
from pathlib import Path

import dask
from distributed import Security

from compstat_dist.errors import InputError

VARIABLE = "COMPSTAT_CERTS"


def is_configured() -> bool:
    """Whether the user has asked for TLS, through our variable or dask's configuration."""
    settings = ("distributed.comm.tls.ca-file", "distributed.comm.require-encryption")
    return bool(os.environ.get(VARIABLE) or any(map(dask.config.get, settings)))


def security_for(role: str) -> Security:
    """The certificate of `role`, which serves too when that process connects as a client."""
    if folder := os.environ.get(VARIABLE):
        source = f"{VARIABLE}={folder}"
        names = ("ca.pem", f"{role}.pem", f"{role}.key")
        paths = [Path(folder).expanduser().absolute() / name for name in names]
        if missing := [path.name for path in paths if not os.access(path, os.R_OK)]:
            raise InputError(
                f"{source} has no readable {', '.join(missing)}. It must name a folder that "
                "`compstat cluster certs` made, or a copy of this role's files from it."
            )
        authority, certificate, key = map(str, paths)
    else:
        source = "dask's configuration"
        authority, certificate, key = (
            dask.config.get(f"distributed.comm.tls.{setting}")
            for setting in ("ca-file", f"{role}.cert", f"{role}.key")
        )
        if not (authority and certificate):
            raise InputError(
                f"TLS needs a {role} certificate. Set {VARIABLE} to the folder that "
                "`compstat cluster certs` made for this cluster."
            )
    files = {"tls_ca_file": authority}
    for part in (role, "client"):
        files |= {f"tls_{part}_cert": certificate, f"tls_{part}_key": key}
    try:
        security = Security(require_encryption=True, **files)
        security.get_connection_args(role)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the {role} certificate of {source}: {error}") from None
    return security


def client_security(address: str) -> Security | None:
    """What a client needs for `address`; None leaves that to dask."""
    loaded_by_dask = dask.config.get("distributed.client.security-loader", None)
    if not address.startswith("tls://") or (loaded_by_dask and not os.environ.get(VARIABLE)):
        return None
    return security_for("client")
