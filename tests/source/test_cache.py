import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from reconciler.settings.schema import App
from reconciler.source import store
from reconciler.source.sharing import SharedCalls
from reconciler.source.sources import Sources
from tests.support.paths import ROOT


def test_a_held_checkout_never_changes(repo, sources, cache, files):
    app = App(repo=repo.url)
    repo.commit({"a": "1"})
    first = sources.fetch(app)
    with sources.checkout(app, first) as root, Sources(cache).checkout(app, first) as again:
        repo.commit({"a": "2"})
        assert files(app) == {"a": "2"}
        assert (root, (root / "a").read_text()) == (again, "1")
    assert cache.stat().st_mode & 0o777 == 0o700


def test_a_new_commit_rewrites_only_its_changes(repo, cache, files):
    app = App(repo=repo.url)
    repo.commit({"a": "1", "same": ""})
    files(app)
    (same,) = cache.glob("**/files/same")
    before = same.stat()
    same.with_name("stray").write_text("")
    repo.commit({"a": "2"})
    assert files(app) == {"a": "2", "same": ""}
    assert (same.stat().st_ino, same.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_old_commits_go_but_a_pinned_one_stays(repo, cache, files, monkeypatch):
    monkeypatch.setattr(store, "KEPT", 2)
    app = App(name="a", repo=repo.url)
    pin = repo.commit({"a": "pinned"})
    files(app, pin)
    for number in range(16):
        repo.commit({"a": str(number)})
        assert files(app) == {"a": str(number)}
    (git_dir,) = cache.glob("**/objects.git")
    objects = repo.git(f"--git-dir={git_dir}", "cat-file", "--batch-all-objects", "--batch-check")
    assert objects.count("commit") <= 7
    assert len(list(cache.glob("**/files"))) == 1
    shutil.rmtree(repo.path)
    assert files(app, pin) == {"a": "pinned"}


def overwrite(pattern, content):
    def damage(cache):
        for path in (paths := list(cache.glob(f"repos/*/{pattern}"))):
            path.unlink()
            if content is not None:
                path.write_bytes(content)
        assert paths

    return damage


def stale_locks(cache):
    (folder,) = cache.glob("repos/*")
    for name in ("objects.git/shallow", "objects.git/refs/incoming", "checkouts/0/index"):
        (folder / f"{name}.lock").touch()


def half_checkout(cache):
    overwrite("checkouts/0/state", None)(cache)
    overwrite("checkouts/0/files/same", b"half")(cache)


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize(
    "damage",
    [
        stale_locks,
        half_checkout,
        overwrite("objects.git/objects/pack/*.pack", b"junk"),
        overwrite("objects.git/objects/pack/*", None),
        overwrite("objects.git/HEAD", b""),
        overwrite("objects.git/config", b"[junk"),
        overwrite("objects.git/shallow", b"junk"),
        overwrite("objects.git/refs/kept/*", b""),
        overwrite("checkouts/0/index", b"junk"),
        overwrite("commits/*", b""),
        lambda cache: shutil.rmtree(next(cache.glob("**/files"))),
        shutil.rmtree,
    ],
)
def test_heals(repo, cache, files, damage, moved):
    app = App(repo=repo.url)
    first = repo.commit({"a": "1", "same": "x"})
    files(app)
    repo.commit({"a": "2"})
    files(app)
    damage(cache)
    if moved:
        repo.commit({"a": "3"})
    assert files(app) == {"a": "3" if moved else "2", "same": "x"}
    assert files(app, first) == {"a": "1", "same": "x"}


READER = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from reconciler.settings.schema import App
from reconciler.source.sources import Sources

sources, app, commits = Sources(Path(sys.argv[1])), App(repo=sys.argv[2]), sys.argv[3:]

def read(commit):
    revision = sources.pinned(app, commit)
    with sources.checkout(app, revision) as root:
        sources.fetch(app)
        assert [path.read_text() for path in root.iterdir()] == [revision.subject] * 20

list(ThreadPoolExecutor(3).map(read, commits * 2))
"""


def test_processes_and_threads_share_a_cache(repo, cache):
    commits = [repo.commit({f"f{i}": str(n) for i in range(20)}, str(n)) for n in range(6)]
    command = [sys.executable, "-c", READER, cache, repo.url]
    readers = [subprocess.Popen(command + commits[::step], cwd=ROOT) for step in (1, -1)]
    assert [reader.wait(120) for reader in readers] == [0, 0]


def test_a_caller_never_gets_an_answer_older_than_its_question():
    calls, truth, started, release = SharedCalls(), ["old"], threading.Event(), threading.Event()

    def ask():
        answer = truth[0]
        started.set()
        release.wait(60)
        return answer

    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(calls.call, "key", ask)
        started.wait(60)
        truth[0] = "new"
        later = [pool.submit(calls.call, "key", ask) for _ in range(3)]
        release.set()
    assert [call.result() for call in (first, *later)] == ["old", "new", "new", "new"]
