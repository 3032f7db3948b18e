"""The router's default certificate: joined in memory, and checked before any pod depends on it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from reconciler.render.router.spec import RouterSpec

_KEY = re.compile(r"-----BEGIN ([A-Z ]*PRIVATE KEY)-----.*?-----END \1-----", re.DOTALL)


@dataclass(frozen=True)
class Certificate:
    bundle: str = field(repr=False)  # HAProxy reads certificate, key and chain from one file.
    key: str = field(repr=False)


def certificate_of(spec: RouterSpec, read: Callable[[str], str]) -> Certificate | None:
    """None leaves it to OpenShift's serving certificate. Raises ValueError."""
    parts = {"certFile": spec.certFile, "keyFile": spec.keyFile, "cacertFile": spec.cacertFile}
    given = {name: source for name, source in parts.items() if source is not None}
    if spec.defaultCert is not None:
        if given:
            raise ValueError(f"give either defaultCert or {' and '.join(given)}, not both")
        given = {"defaultCert": spec.defaultCert}
    elif not given:
        return None
    elif not {"certFile", "keyFile"} <= given.keys():
        raise ValueError("certFile and keyFile must be given together")
    texts = {name: pem_text(name, source, read) for name, source in given.items()}
    return _checked("".join(texts.values()), " and ".join(texts))


def pem_text(name: str, source: str, read: Callable[[str], str]) -> str:
    """A file's text, or the text itself when a Jinja variable filled it in. Raises ValueError."""
    # Whatever has a line break may be a key, and so must not be quoted as a missing file.
    text = source if "-----BEGIN" in source or "\n" in source else read(source)
    if "-----BEGIN" not in text:
        raise ValueError(f"{name} is not PEM text: it has no -----BEGIN line")
    return "".join(f"{line.strip()}\n" for line in text.strip().splitlines())


def _checked(bundle: str, fields: str) -> Certificate:
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    keys = {match[0] + "\n" for match in _KEY.finditer(bundle)}
    if len(keys) != 1:
        raise ValueError(f"{fields} must hold one private key, not {len(keys)}")
    (key,) = keys
    try:
        public = load_pem_private_key(key.encode(), None).public_key()
    except TypeError:
        raise ValueError(
            "the private key has a passphrase, which the router cannot enter. "
            "Remove it, and encrypt the file with Ansible Vault or SOPS."
        ) from None
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError(f"the private key in {fields} is damaged or of an unknown type") from None
    try:
        chain = x509.load_pem_x509_certificates(_KEY.sub("", bundle).encode())
        matches = chain[0].public_key() == public
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise ValueError(f"a certificate in {fields} is missing or damaged") from None
    if not matches:
        raise ValueError(
            f"the private key does not match the certificate {chain[0].subject.rfc4514_string()}. "
            "The router's own certificate must come first."
        )
    return Certificate(bundle, key)
