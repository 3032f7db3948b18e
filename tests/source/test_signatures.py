import shutil
import subprocess
import tempfile
from dataclasses import replace

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.settings.schema import App, Git


def run(*command):
    return subprocess.run(command, capture_output=True, check=True, timeout=60).stdout


@pytest.fixture(params=["ssh", "openpgp"])
def signing(request, repo, tmp_path, monkeypatch):
    """Settings that list one of two keys, and a function that commits with either."""
    keys, names = tmp_path / "keys", {"listed": "listed@example.com", "other": "other@example.com"}
    with tempfile.TemporaryDirectory() as home:
        if request.param == "ssh":
            names = {name: tmp_path / name for name in names}
            for path in names.values():
                run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", path)
            keys.write_text("test@example.com " + (tmp_path / "listed.pub").read_text())
            git = Git(allowed_signers_file=keys)
        else:
            if not shutil.which("gpg-agent"):
                pytest.skip("needs GnuPG")
            monkeypatch.setenv("GNUPGHOME", home)
            for name in names.values():
                run("gpg", "--batch", "--passphrase=", "--quick-generate-key", name, "ed25519")
            keys.write_bytes(run("gpg", "--armor", "--export", names["listed"]))
            git = Git(gpg_keys_file=keys)

        def sign(name):
            flags = ["--allow-empty", "--message=Signed", f"--gpg-sign={names[name]}"]
            repo.git("-c", f"gpg.format={request.param}", "commit", *flags)
            return repo.git("rev-parse", "HEAD")

        yield git, sign
        if request.param == "openpgp":
            run("gpgconf", "--homedir", home, "--kill", "gpg-agent")


def test_only_commits_signed_by_a_listed_key_pass(signing, repo, sources, tmp_path):
    git, sign = signing
    app = App(repo=repo.url, git=git)
    unsigned = repo.commit({"a": "1"})
    other = sign("other")
    with pytest.raises(ReconcilerError, match="no good signature"):
        sources.fetch(app)
    good = sign("listed")
    revision = sources.fetch(app)
    assert revision.id == good
    with pytest.raises(ReconcilerError, match="no good signature"):
        sources.verify(app, revision, None, None)

    (tmp_path / "altered").write_text(repo.git("cat-file", "commit", good) + " and altered\n")
    altered = repo.git("hash-object", "-w", "-t", "commit", tmp_path / "altered")
    repo.git("branch", "altered", altered)
    for commit, expected in {unsigned: "not signed", other: "no good", altered: "no good"}.items():
        sources.pinned(replace(app, git=Git()), commit)
        with pytest.raises(ReconcilerError, match=expected):
            sources.pinned(app, commit)
    with pytest.raises(ReconcilerError, match="not read from a commit"):
        sources.fetch(replace(app, repo=str(repo.path)))
