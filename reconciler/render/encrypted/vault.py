"""Ansible Vault, formats 1.1 and 1.2: AES-256-CTR under an HMAC, with keys from PBKDF2."""

import hashlib
import hmac
from dataclasses import dataclass
from pathlib import Path

from reconciler.model.errors import ReconcilerError

HEADER = "$ANSIBLE_VAULT;"
_ROUNDS = 10_000


def is_vault(text: str) -> bool:
    return text.lstrip().startswith(HEADER)


@dataclass(frozen=True)
class Vault:
    password_file: Path | None

    def decrypt(self, text: str) -> str:
        """Raises ValueError, for the caller to give a place."""
        salt, signature, ciphertext = _parts(text)
        keys = hashlib.pbkdf2_hmac("sha256", self._password(), salt, _ROUNDS, 80)
        if not hmac.compare_digest(hmac.digest(keys[32:64], ciphertext, "sha256"), signature):
            raise ValueError("the vault password is wrong, or the encrypted text was changed")

        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
        from cryptography.hazmat.primitives.padding import PKCS7

        decryptor = Cipher(algorithms.AES(keys[:32]), modes.CTR(keys[64:])).decryptor()
        unpadder = PKCS7(128).unpadder()
        plain = unpadder.update(decryptor.update(ciphertext)) + unpadder.finalize()
        # Binary files pass through, for b64encode.
        return plain.decode(errors="surrogateescape")

    def _password(self) -> bytes:
        if self.password_file is None:
            raise ValueError("encrypted with Ansible Vault; set the app's vault_password_file")
        try:
            return self.password_file.read_bytes().strip()
        except OSError as error:
            message = f"cannot read vault_password_file {self.password_file}: {error.strerror}"
            raise ReconcilerError(message) from None


def _parts(text: str) -> tuple[bytes, bytes, bytes]:
    header, *lines = text.split() or [""]
    if header.split(";")[:3] not in (
        [HEADER[:-1], version, "AES256"] for version in ("1.1", "1.2")
    ):
        raise ValueError("not Ansible Vault text of format 1.1 or 1.2 with AES256")
    try:
        salt, signature, ciphertext = map(
            bytes.fromhex, bytes.fromhex("".join(lines)).decode().split()
        )
    except ValueError:
        raise ValueError("the Ansible Vault text is damaged") from None
    return salt, signature, ciphertext
