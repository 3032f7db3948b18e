import os

import pytest

from reconciler.model.objects import Manifest, Origin
from reconciler.render import cache
from reconciler.render.interface import Rendered
from tests.support.openshift import config_map, instruction, secret, template


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_value_comes_back_from_a_private_file(tmp_path):
    cache.store(tmp_path, "one", {"a": [1, "é"]})
    assert cache.load(tmp_path, "one") == {"a": [1, "é"]}
    assert cache.load(tmp_path, "two") is None
    assert [path.stat().st_mode & 0o077 for path in entries(tmp_path)] == [0]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-2] + b"3]"])
def test_damage_is_a_miss(tmp_path, damage):
    cache.store(tmp_path, "one", [1, 2])
    (path,) = entries(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    assert cache.load(tmp_path, "one") is None


def test_an_unusable_folder_is_a_miss(tmp_path):
    (tmp_path / "file").touch()
    for folder in (None, tmp_path / "file"):
        cache.store(folder, "one", 1)
        assert cache.load(folder, "one") is None


def test_the_least_recently_used_leaves_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_DISK_BYTES", 2500)
    for name in "ab":
        cache.store(tmp_path, name, "x" * 1000)
    for path in entries(tmp_path):
        os.utime(path, (1, 1))
    cache.load(tmp_path, "a")
    cache.store(tmp_path, "c", "x" * 1000)
    assert [name for name in "abc" if cache.load(tmp_path, name)] == ["a", "c"]


def test_the_least_recently_used_leaves_memory():
    memory = cache.Memory(max_bytes=2)
    memory.put("a", 1, 1)
    memory.put("b", 2, 1)
    memory.get("a")
    memory.put("c", 3, 1)
    assert [memory.get(name) for name in "abc"] == [1, None, 3]


def test_the_parts_of_a_digest_do_not_run_together():
    assert cache.digest_of("ab", "c") != cache.digest_of("a", "bc")


@pytest.mark.parametrize(
    ("body", "files"),
    [
        (config_map("c", {"a": "b"}), 1),
        (secret("db", password="dummy"), 0),
        (instruction("Router", "edge", statsPassword="dummy"), 0),
        (instruction("ProcessTemplate", "db", file="t.yaml", parameters={"P": "dummy"}), 0),
        (template([], PASSWORD="dummy"), 0),
    ],
)
def test_a_render_that_may_hold_a_password_stays_off_the_disk(tmp_path, body, files):
    cache.remember(tmp_path, str(tmp_path), Rendered((Manifest(body, Origin("a.yaml")),)))
    assert len(entries(tmp_path)) == files
