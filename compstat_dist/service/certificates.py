"""Making a cluster's certificate authority, and a certificate for each role."""

import os
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from compstat_dist.errors import ClusterError, InputError

try:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
except ImportError:
    raise ClusterError(
        "Making certificates needs the package cryptography, which the extra `tls` installs."
    ) from None

_CLIENT = x509.ExtendedKeyUsageOID.CLIENT_AUTH
_SERVER = x509.ExtendedKeyUsageOID.SERVER_AUTH
_PURPOSES = {"scheduler": [_SERVER, _CLIENT], "worker": [_SERVER, _CLIENT], "client": [_CLIENT]}
_LIFETIME = timedelta(days=3650)


def write_certificates(folder: Path) -> list[Path]:
    """Write `ca.pem`, and `ROLE.pem` and `ROLE.key` for each role: all of them or none.

    The authority's own key is not kept, so nobody can add a certificate later.
    """
    files = {folder / name: contents for name, contents in _make().items()}
    if taken := [path.name for path in files if os.path.lexists(path)]:
        raise InputError(
            f"{folder} already holds {', '.join(taken)}, and certificates are never overwritten. "
            "Name another folder."
        )
    try:
        with ExitStack() as undo:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for path, contents in files.items():
                mode = 0o600 if path.suffix == ".key" else 0o644
                descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
                with os.fdopen(descriptor, "wb") as file:
                    undo.callback(path.unlink)
                    file.write(contents)
            undo.pop_all()
    except OSError as error:
        raise InputError(f"Cannot write certificates in {folder}: {error.strerror}.") from None
    return list(files)


def _make() -> dict[str, bytes]:
    pem = serialization.Encoding.PEM
    signer = ec.generate_private_key(ec.SECP256R1())
    authority = f"compstat authority {os.urandom(4).hex()}"

    def draft(name: str, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        """With the extensions that strict X.509 checking, Python 3.13's default, asks for."""
        signs, now = key is signer, datetime.now(UTC)
        usage = x509.KeyUsage(
            digital_signature=not signs,
            key_cert_sign=signs,
            crl_sign=signs,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        )
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(_name(name))
            .issuer_name(_name(authority))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))  # another machine's clock may be behind
            .not_valid_after(now + _LIFETIME)
            .add_extension(x509.BasicConstraints(signs, 0 if signs else None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(issuer, critical=False)
        )

    files = {"ca.pem": draft(authority, signer).sign(signer, hashes.SHA256()).public_bytes(pem)}
    for role, purposes in _PURPOSES.items():
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = (
            draft(f"compstat {role}", key)
            .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(role)]), critical=False)
            .sign(signer, hashes.SHA256())
        )
        files[f"{role}.pem"] = certificate.public_bytes(pem)
        files[f"{role}.key"] = key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
    return files


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
