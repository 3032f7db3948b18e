import shutil
import subprocess
from dataclasses import replace

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.settings.schema import App, Git
from reconciler.source.revision import Revision
from tests.support.repo import Repo


def test_follows_the_default_branch(repo, sources, files):
    app = App(repo=repo.url)
    commit = repo.commit({"a": "1", "d/b": "2"}, "First \x1b[0m\n\nBody")
    assert sources.fetch(app) == Revision(commit, "Test", "First  [0m")
    assert files(app) == {"a": "1", "d/b": "2"}
    repo.git("switch", "-c", "other")
    repo.commit({"a": None, "d/b": "3", "a/c": "4"})
    assert files(app) == {"a/c": "4", "d/b": "3"}


def test_branches_tags_and_commits(repo, files):
    old = repo.commit({"a": "old"})
    repo.commit({"a": "tagged"})
    repo.git("tag", "-a", "-m", "Release", "1.10")
    repo.git("branch", "feature/x")
    repo.commit({"a": "new"})
    repo.git("branch", "deadbeef")
    expected = {old[:7]: "old", old.upper(): "old", "deadbeef": "new", "refs/heads/main": "new"}
    for ref, text in (expected | {"1.10": "tagged", "feature/x": "tagged"}).items():
        assert files(App(repo=repo.url, ref=ref)) == {"a": text}
    repo.git("tag", "-f", "1.10", old)
    assert files(App(repo=repo.url, ref="1.10")) == {"a": "old"}


def test_force_pushes(repo, files):
    app = App(repo=repo.url, ref="main")
    first = repo.commit({"a": "1"})
    repo.commit({"a": "2"})
    assert files(app) == {"a": "2"}
    repo.git("update-ref", "refs/heads/main", first)
    assert files(app) == {"a": "1"}
    repo.git("update-ref", "-d", "refs/heads/main")
    repo.commit({"a": None, "b": "unrelated"})
    assert files(app) == {"b": "unrelated"}


def test_sha256_repo(tmp_path, files):
    subprocess.run(["git", "init", "-q", "--object-format=sha256", tmp_path / "new"], check=True)
    repo = Repo(tmp_path / "new")
    repo.commit({"a": "1"})
    assert files(App(repo=repo.url)) == {"a": "1"}


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        ("mian", "no branch, tag or commit 'mian'. Did you mean 'main'"),
        ("0" * 39 + "1", "no branch, tag or commit"),
        ("abcdef0", "no branch, tag or commit"),
        ("both", "Set ref to refs/heads/both or refs/tags/both"),
        ("--all", "is not the name of"),
        ("main:x", "is not the name of"),
        ("m*", "is not the name of"),
    ],
)
def test_bad_refs(repo, sources, ref, expected):
    repo.commit({})
    repo.git("tag", "both")
    repo.commit({})
    repo.git("branch", "both")
    with pytest.raises(ReconcilerError, match=expected):
        sources.fetch(App(repo=repo.url, ref=ref))


def test_empty_missing_and_refused_repos(repo, sources, tmp_path):
    for url, expected in {
        repo.url: "Push a commit first",
        repo.url + "-not": "Check the URL",
        str(tmp_path / "none"): "is not a folder",
        "ext::true": "remote helpers",
    }.items():
        with pytest.raises(ReconcilerError, match=expected):
            sources.fetch(App(repo=url))


def test_folders(repo, sources, files, tmp_path):
    assert files(App()) == {}
    assert sources.fetch(App(repo=str(tmp_path))) == Revision("")
    assert sources.fetch(App(repo=str(repo.path))) == Revision("")
    commit = repo.commit({"deploy/a": "committed", "other": ""})
    (repo.path / "deploy/a").write_text("edited")
    app = App(repo=str(repo.path / "deploy"))
    assert sources.fetch(app).id == commit
    assert files(app) == {"a": "edited"}
    assert files(replace(app, ref="main")) == {"a": "committed"}
    with pytest.raises(ReconcilerError, match="no earlier revisions"):
        sources.pinned(app, commit)
    repo.git("clone", "--bare", ".", tmp_path / "bare.git")
    assert files(App(repo=str(tmp_path / "bare.git")))["deploy/a"] == "committed"


def test_files_are_as_committed_whatever_the_settings(repo, files, tmp_path, monkeypatch):
    repo.commit({"a": "$Id$\n"})
    repo.commit({".gitattributes": "a filter=upper ident eol=crlf\n"})
    hook = tmp_path / "hooks/reference-transaction"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    (tmp_path / "config").write_text(
        f'[filter "upper"]\nsmudge = tr a-z A-Z\n[core]\nautocrlf = true\nhooksPath = {hook.parent}'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(tmp_path / "of-a-hook"))
    assert files(App(repo=repo.url))["a"] == "$Id$\n"
    assert not (tmp_path / "of-a-hook").exists()


def test_submodules(repo, files, link, tmp_path):
    inner, library = Repo(tmp_path / "inner"), Repo(tmp_path / "library")
    library.commit({"b": "1"})
    link(repo, "vendor/lib", "../library", link(library, "in", inner.url, inner.commit({"c": "2"})))
    later = library.commit({"b": "later"})
    app = App(repo=repo.url)
    assert files(app).items() >= {"vendor/lib/b": "1", "vendor/lib/in/c": "2"}.items()
    assert list(files(replace(app, git=Git(submodules=False)))) == [".gitmodules"]
    good = link(repo, "vendor/lib", "../library", later)
    assert files(app)["vendor/lib/b"] == "later"
    repo.commit({".gitmodules": None})
    with pytest.raises(ReconcilerError, match="submodule 'vendor/lib': it has no URL"):
        files(app)
    repo.git("rm", "--cached", "vendor/lib")
    repo.commit({"a": ""})
    assert files(app) == {"a": ""}
    for gone in (repo, inner, library):
        shutil.rmtree(gone.path)
    assert files(app, good)["vendor/lib/in/c"] == "2"


def test_a_tiny_repo_that_unpacks_to_billions_of_files_is_refused(repo, sources):
    repo.commit({"a": ""})
    tree = repo.git("rev-parse", "HEAD^{tree}")
    for _ in range(9):
        entries = "".join(f"040000 tree {tree}\t{'d' * 200}{n}\n" for n in range(10))
        made = subprocess.check_output(["git", "mktree"], input=entries, cwd=repo.path, text=True)
        tree = made.strip()
    repo.git("update-ref", "HEAD", repo.git("commit-tree", "-m", "Many", tree))
    with pytest.raises(ReconcilerError, match="more than 500,000 files"):
        sources.fetch(App(repo=repo.url))
