"""Certificates and keys to a TLS context, without leaving a key in any file."""

import contextlib
import functools
import os
import re
import ssl
import tempfile
from collections.abc import Iterator

from reconciler.model.errors import ReconcilerError

_PEM = re.compile(rb"-----BEGIN [A-Z ]+-----[\s!-~]+?-----END [A-Z ]+-----")
_TRUST = "SSL_CERT_FILE"


@contextlib.contextmanager
def without_system_bundle() -> Iterator[None]:
    """For OpenSSL alone: Git, which may start meanwhile, gets the unchanged `os.environ`."""
    os.putenv(_TRUST, os.devnull)
    try:
        yield
    finally:
        if _TRUST in os.environ:
            os.putenv(_TRUST, os.environ[_TRUST])
        else:
            os.unsetenv(_TRUST)


def pem_blocks(data: bytes, what: str) -> bytes:
    """Without the byte-order mark, comments and line ends that editors put around them."""
    if not (blocks := _PEM.findall(data)):
        raise ReconcilerError(f"the {what} is not in PEM form", remedy="Check the file or field.")
    return b"\n".join([*blocks, b""]).replace(b"\r", b"")


# Connections are pooled by context, so reloading unchanged credentials must give the same one.
@functools.lru_cache(maxsize=64)
def context(authority: bytes, certificate: bytes, key: bytes, verify: bool) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it refuses CAs that older clusters still have.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if not verify:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        elif authority:
            tls.load_verify_locations(cadata=authority.decode())
        else:
            tls.load_default_certs()
    except ssl.SSLError:
        remedy = "Check ssl_ca_cert, or the kubeconfig's certificate-authority."
        raise ReconcilerError("the CA certificate is damaged", remedy=remedy) from None
    if certificate:
        _load_identity(tls, certificate, key)
    return tls


def _load_identity(tls: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    """OpenSSL wants paths. These files have no name, so not even SIGKILL leaves them behind."""
    try:
        with tempfile.TemporaryFile() as public, tempfile.TemporaryFile() as private:
            for file, data in ((public, certificate), (private, key)):
                file.write(data)
                file.seek(0)
            paths = f"/dev/fd/{public.fileno()}", f"/dev/fd/{private.fileno()}"
            tls.load_cert_chain(*paths, password="")  # With none, OpenSSL would prompt for one.
    except ssl.SSLError:
        raise ReconcilerError(
            "cannot use the client certificate and key",
            remedy="Check that they belong together and that the key is not encrypted.",
        ) from None
    except OSError as error:
        remedy = "Set TMPDIR to a writable folder."
        raise ReconcilerError(f"cannot load the client key: {error}", remedy=remedy) from None
