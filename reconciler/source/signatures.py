"""Refuses a commit that no listed key signed. The user's own keyring and trust play no part."""

import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from reconciler.model.errors import ReconcilerError
from reconciler.source.git import ISOLATED, GitError, Runner
from reconciler.source.remote import readable


def verify_commit(
    commit: str, raw: bytes, allowed_signers: Path | None, gpg_keys: Path | None, timeout: float
) -> None:
    """Works on the commit object alone, so it needs neither the remote nor the cached objects."""
    remedy = "Sign it with a key in git.allowed_signers_file or git.gpg_keys_file."
    headers = raw.partition(b"\n\n")[0]
    if b"\ngpgsig" not in headers:
        raise ReconcilerError(f"commit {commit[:12]} is not signed", remedy=remedy)
    signers = readable(allowed_signers, "allowed_signers_file") if allowed_signers else os.devnull
    with tempfile.TemporaryDirectory(prefix="reconciler-") as home:
        Path(home, "gpg.conf").write_text("no-autostart\nno-auto-key-retrieve\n")
        settings: tuple[str, ...] = (
            f"gpg.ssh.allowedSignersFile={signers}",
            "gpg.x509.program=false",
        )
        if gpg_keys and b"BEGIN PGP" in headers:
            _import_keys(readable(gpg_keys, "gpg_keys_file"), home, timeout)
        else:
            settings += ("gpg.openpgp.program=false",)
        git = Runner(Path(home, "git"), timeout, {**ISOLATED, "GNUPGHOME": home})
        object_format = "sha256" if len(commit) == 64 else "sha1"
        git.run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        git.run("hash-object", "-w", "--literally", "-t", "commit", "--stdin", stdin=raw)
        try:
            replace(git, settings=settings).run("verify-commit", commit)
        except GitError:
            message = f"commit {commit[:12]} has no good signature from a listed key"
            raise ReconcilerError(message, remedy=remedy) from None


def _import_keys(keys: str, home: str, timeout: float) -> None:
    command = ["gpg", "--homedir", home, "--batch", "--quiet", "--import", keys]
    try:
        subprocess.run(command, capture_output=True, timeout=timeout, check=True)
    except FileNotFoundError:
        raise ReconcilerError("git.gpg_keys_file needs gpg", remedy="Install GnuPG.") from None
    except subprocess.SubprocessError:
        raise ReconcilerError(
            f"git.gpg_keys_file: gpg cannot import {keys}",
            remedy="Fill it with `gpg --armor --export KEY`.",
        ) from None
