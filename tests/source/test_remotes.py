import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import asyncssh
import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.settings.schema import App, Git
from reconciler.source.git import interrupt
from reconciler.source.sources import Sources
from tests.support.git_servers import TOKEN, https_server, ssh_server, write_certificate
from tests.support.paths import ROOT
from tests.support.repo import Repo
from tests.support.waiting import eventually


@pytest.fixture
def ca(tmp_path):
    return write_certificate(tmp_path)


@pytest.fixture
def site(tmp_path, ca):
    with https_server(tmp_path, ca) as running:
        yield running


@pytest.fixture
def app(repo, site, ca, tmp_path):
    repo.commit({"a": "1"})
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    return App(repo=f"{site.url}/repo", git=Git(token_file=tmp_path / "token", ca_file=ca))


def with_git(app, **changes):
    return replace(app, git=replace(app.git, **changes))


def test_the_token_is_written_nowhere(app, files, cache, caplog, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(f"[credential]\nhelper = store --file {tmp_path}/stored")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    caplog.set_level(logging.DEBUG)
    assert files(app) == {"a": "1"}
    assert "'ls-remote'" in caplog.text
    assert "s3cr3t" not in caplog.text
    assert not any(b"s3cr3t" in path.read_bytes() for path in cache.rglob("*") if path.is_file())
    assert not (tmp_path / "stored").exists()
    monkeypatch.setenv("THE_TOKEN", TOKEN)
    assert files(with_git(app, token_file=None, token_env="THE_TOKEN")) == {"a": "1"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"token_file": None}, "Set git.token_file"),
        ({"username": "other"}, "Set git.token_file"),
        ({"token_file": None, "token_env": "s3cr3t"}, "must hold one line"),
        ({"ca_file": None}, "set git.ca_file"),
    ],
)
def test_https_failures_name_their_remedy(app, sources, changes, expected):
    with pytest.raises(ReconcilerError, match=expected) as caught:
        sources.fetch(with_git(app, **changes))
    assert "s3cr3t" not in str(caught.value)


@pytest.mark.parametrize("mode", ["down", "no packs"])
def test_an_outage_costs_no_cached_commit(app, repo, site, cache, files, mode):
    old = repo.git("rev-parse", "HEAD")
    files(app)
    repo.commit({"a": "2"})
    files(app)
    repo.commit({"a": "3"})
    site.mode = mode
    with pytest.raises(ReconcilerError, match="503"):
        files(app)
    site.logins.clear()
    restarted = Sources(cache)
    with restarted.checkout(app, restarted.pinned(app, old[:10])) as root:
        assert (root / "a").read_text() == "1"
    assert not site.logins


def test_an_unchanged_repo_is_not_fetched(app, site, files):
    files(app)
    site.mode = "no packs"
    assert files(app) == {"a": "1"}


def test_a_server_that_refuses_commits_by_id(app, repo, site, files):
    old = repo.git("rev-parse", "HEAD")
    repo.commit({"a": "2"})
    site.mode = "old"
    assert files(replace(app, ref=old)) == {"a": "1"}


def test_a_deadline_ends_git_and_its_helper(app, site, sources):
    site.mode = "hang"
    with pytest.raises(ReconcilerError, match="did not finish in 2 s"):
        sources.fetch(with_git(app, timeout=2))
    eventually(lambda: site.hung_up.is_set() or not site.logins)


def test_a_hung_fetch_blocks_no_cached_commit_and_can_be_ended(app, repo, site, files):
    files(app)
    site.mode, site.logins = "hang", []
    with ThreadPoolExecutor() as pool:
        hung = pool.submit(files, app, "1" * 40)
        eventually(lambda: site.logins)
        assert files(app, repo.git("rev-parse", "HEAD")) == {"a": "1"}
        interrupt()
        assert "was stopped" in str(hung.exception(60))
    assert site.hung_up.wait(60)


def test_git_does_not_outlive_a_killed_caller(app, site, cache):
    site.mode = "hang"
    script = (
        "from pathlib import PosixPath; from reconciler.settings.schema import *; "
        f"from reconciler.source.sources import Sources; Sources({cache!r}).fetch("
        f"App(repo={app.repo!r}, git=Git(ca_file={app.git.ca_file!r})))"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT) as caller:
        try:
            eventually(lambda: site.logins)
        finally:
            caller.kill()
    assert site.hung_up.wait(60)


def test_the_token_goes_only_to_the_repos_own_site(app, repo, site, ca, files, link, tmp_path):
    commit = Repo(tmp_path / "library").commit({"b": "2"})
    with https_server(tmp_path, ca) as other:
        link(repo, "lib", f"{other.url}/library", commit)
        with pytest.raises(ReconcilerError, match="submodule 'lib'"):
            files(app)
        link(repo, "lib", "../library", commit)
        assert files(app)["lib/b"] == "2"
        site.mode = other.url
        with pytest.raises(ReconcilerError, match="could not read Username"):
            files(app)
        assert set(other.logins) == {""}


@pytest.mark.parametrize("url", ["{}", "file://{}", "../../..{}", "ext::true", "-x"])
def test_a_remote_repo_cannot_name_a_local_submodule(app, repo, files, link, tmp_path, url):
    private = Repo(tmp_path / "private")
    link(repo, "lib", url.format(private.path), private.commit({"b": "2"}))
    with pytest.raises(ReconcilerError, match=r"local path|climbs above|remote helpers"):
        files(app)


def test_ssh(repo, files, tmp_path):
    repo.commit({"a": "1"})
    with ssh_server(tmp_path) as server:
        git = Git(ssh_key_file=server.key, known_hosts_file=server.known_hosts)
        app = App(repo=f"{server.url}{repo.path}", git=git)
        assert files(app) == {"a": "1"}

        stranger = asyncssh.generate_private_key("ssh-ed25519")
        stranger.write_private_key(server.key)
        with pytest.raises(ReconcilerError, match=r"Set git\.ssh_key_file"):
            files(app)

        host = server.known_hosts.read_text().split()[0]
        for known in ("", f"{host} {stranger.export_public_key().decode()}"):
            server.known_hosts.write_text(known)
            with pytest.raises(ReconcilerError, match=r"add it to git\.known_hosts_file"):
                files(app)
