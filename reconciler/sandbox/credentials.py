"""Fresh keys, certificates and tokens for one sandbox. The authority's key is never stored."""

import base64
import json
import secrets
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from reconciler.sandbox.files import CONTEXT

ADMIN = "sandbox-admin"
CONTROLLERS = "system:kube-controller-manager"
NODE = "sandbox-node"

_AUTHORITY = "CN=sandbox-ca"
_CLIENT = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
# etcd and the API server share one certificate, and each is also a client of etcd.
_SERVER = (
    x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
    x509.SubjectAlternativeName(
        [x509.DNSName("localhost"), x509.IPAddress(ip_address("127.0.0.1"))]
    ),
)
_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=True,
    key_cert_sign=True,
    crl_sign=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


def write_certificates(folder: Path) -> None:
    """Writes ca.crt, server.crt and .key, admin.crt and .key, and accounts.key."""
    authority = ec.generate_private_key(ec.SECP256R1())

    def issue(
        name: str, subject: str, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
    ) -> None:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(_AUTHORITY),
            subject_name=x509.Name.from_rfc4514_string(subject),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(hours=1),
            not_valid_after=now + timedelta(days=365),
        )
        for extension in (
            x509.BasicConstraints(ca=key is authority, path_length=None),
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()),
            *extensions,
        ):
            critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, critical)
        certificate = builder.sign(authority, hashes.SHA256())
        (folder / f"{name}.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))

    issue("ca", _AUTHORITY, authority, _SIGNS_CERTIFICATES)
    issue("server", "CN=sandbox-server", _write_key(folder / "server.key"), *_SERVER)
    issue("admin", f"CN={ADMIN},O=system:masters", _write_key(folder / "admin.key"), _CLIENT)
    _write_key(folder / "accounts.key")


def write_tokens(path: Path) -> dict[str, str]:
    """Writes the API server's token file, and returns each user's token."""
    tokens = {user: secrets.token_hex(24) for user in (ADMIN, CONTROLLERS, NODE)}
    rows = (f"{token},{user},{user},system:masters\n" for user, token in tokens.items())
    _write_private(path, "".join(rows).encode())
    return tokens


def write_kubeconfig(path: Path, url: str, ca_file: Path, token: str) -> None:
    authority = base64.b64encode(ca_file.read_bytes()).decode()
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": CONTEXT,
        "clusters": [
            {"name": CONTEXT, "cluster": {"server": url, "certificate-authority-data": authority}}
        ],
        "users": [{"name": CONTEXT, "user": {"token": token}}],
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
    }
    _write_private(path, json.dumps(config, indent=2).encode())


def _write_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    _write_private(path, pem)
    return key


def _write_private(path: Path, content: bytes) -> None:
    path.touch(mode=0o600, exist_ok=False)
    path.write_bytes(content)
