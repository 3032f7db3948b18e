"""An age key, and files that the real sops encrypts with it."""

import subprocess

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from tests.support.rendering import write


def bech32(prefix, data):
    bits = "".join(f"{byte:08b}" for byte in data) + "0000"
    words = [int(bits[at : at + 5], 2) for at in range(0, 260, 5)]
    check = 1
    for word in [
        *(ord(c) >> 5 for c in prefix),
        0,
        *(ord(c) & 31 for c in prefix),
        *words,
        *[0] * 6,
    ]:
        top, check = check >> 25, (check & 0x1FFFFFF) << 5 ^ word
        for bit, term in enumerate((0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)):
            check ^= term * (top >> bit & 1)
    words += [(check ^ 1) >> shift & 31 for shift in range(25, -5, -5)]
    return f"{prefix}1" + "".join("qpzry9x8gf2tvdw0s3jn54khce6mua7l"[word] for word in words)


class Age:
    def __init__(self, folder):
        key = X25519PrivateKey.generate()
        self.key = bech32("age-secret-key-", key.private_bytes_raw()).upper()
        self.recipient = bech32("age", key.public_key().public_bytes_raw())
        self.file = write(folder, {"age.txt": self.key}) / "age.txt"

    def encrypt(self, text, *args, form="yaml"):
        command = [
            "sops",
            "encrypt",
            "--age",
            self.recipient,
            *args,
            "--filename-override",
            f"f.{form}",
        ]
        return subprocess.check_output(
            command, input=text, text=True, cwd=self.file.parent, timeout=60
        )
