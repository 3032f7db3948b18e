"""The written forms, judged by PyYAML, by our own reader and by Ansible's rule for group names."""

import json
import random
import re

import pytest
import yaml

from reconciler.inventory import file, text
from reconciler.inventory.groups import Group, Section, Tree, name_groups
from reconciler.model.errors import ReconcilerError

PIECES = [
    *("yes", "No", "y", "null", "~", "true", "0644", "1e3", "12:30", "2024-01-01", "1_0", ".inf"),
    *("{{ 7*7 }}", "{% x %}", "{#", "#jinja2:", "!unsafe ", "<<", "=", "- ", ": ", " #", "'", '"'),
    *(
        "\\",
        "\n",
        "\r",
        "\t",
        " ",
        "\0",
        "\x7f",
        "\x85",
        "\u2028",
        "\ufeff",
        "é",
        "😀",
        "a",
        "_",
        "/",
    ),
]


class Unsafe(str):
    pass


class Loader(yaml.CSafeLoader):
    pass


Loader.add_constructor("!unsafe", lambda _, node: Unsafe(node.value))


def random_value(rng, depth=0):
    def word():
        return "".join(rng.choices(PIECES, k=rng.randint(0, 3)))

    choice = rng.randint(0, 5 if depth < 3 else 3)
    if choice == 4:
        return [random_value(rng, depth + 1) for _ in range(rng.randint(0, 3))]
    if choice == 5:
        # Kubernetes allows no brace, and no `#`, in the key of a label or annotation.
        keys = [re.sub("[{#]", "", word()) for _ in range(rng.randint(0, 4))]
        return {key: random_value(rng, depth + 1) for key in keys}
    return word() if choice else rng.choice([None, True, False, 0, 1, -8080])


def texts(value):
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from texts(child)
    elif isinstance(value, str):
        yield value


@pytest.mark.parametrize("seed", range(5))
def test_any_value_comes_back_and_every_template_is_marked(seed):
    rng = random.Random(seed)
    document = {f"k{n}": random_value(rng) for n in range(500)}
    as_yaml, as_json = text.as_yaml(document).decode(), text.as_json(document).decode()

    def unmark(found):
        return Unsafe(found["__ansible_unsafe"]) if "__ansible_unsafe" in found else found

    marked = yaml.load(as_yaml, Loader), json.loads(as_json, object_hook=unmark)
    for found in (*marked, text.read(as_yaml), text.read(as_json)):
        assert json.dumps(found, sort_keys=True) == json.dumps(document, sort_keys=True)
    for found in texts(list(marked)):
        evaluated = any(mark in found for mark in ("{{", "{%", "{#", "#jinja2:"))
        assert isinstance(found, Unsafe) == evaluated


@pytest.mark.parametrize(
    ("group", "prefixed", "plain"),
    [
        (Group("label", "a.io/name", "my-app"), "label_a_io_name_my_app", "a_io_name_my_app"),
        (Group("label", "flag"), "label_flag_", "flag_"),
        (Group("namespace", "1st"), "namespace_1st", "_1st"),
        (Group("namespace", "a", "pods", "eu-1"), "eu_1_namespace_a_pods", "eu_1_a_pods"),
        (Group("app", "shop"), "app_shop", "app_shop"),
        (Group("cluster", "10_0_0_1"), "_10_0_0_1", "_10_0_0_1"),
    ],
)
def test_group_names(group, prefixed, plain):
    assert (group.spelled(plain=False), group.spelled(plain=True)) == (prefixed, plain)


def test_clashing_groups_each_get_a_suffix_of_their_own():
    dash, dot, third = (Group("label", "k", value) for value in ("a-b", "a.b", "a_b"))
    names, (clash,) = name_groups([dash, dot], plain=False)
    assert len({names[dash], names[dot], "label_k_a_b"}) == 3
    assert all(word in clash.message for word in ("k=a-b", "k=a.b", *names.values()))
    assert name_groups([third, dot, dash], plain=False)[0].items() > names.items()

    squatter = Group("label", "k", names[dash].removeprefix("label_k_"))
    assert len(set(name_groups([dash, dot, squatter], plain=False)[0].values())) == 3


@pytest.mark.parametrize("name", ["all", "ungrouped", "localhost"])
def test_ansibles_own_names_are_not_taken(name):
    (given,) = name_groups([Group("namespace", name)], plain=True)[0].values()
    assert given.startswith(f"{name}_")


def test_a_namespace_named_like_anothers_subgroup_stays_apart():
    def host(namespace):
        return {
            "kube_namespace": namespace,
            "object_type": "pod",
            "labels": {},
            "reconciler_apps": [],
        }

    section = Section("c", {"one": host("a"), "two": host("a-pods")})
    groups = Tree([section], several=False, plain=False).as_data()
    assert sorted(len(group["hosts"]) for group in groups.values() if "hosts" in group) == [1, 1]
    assert len(groups) == 5


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\xfe",
        b"[]",
        b'{"all": 1}',
        b"all:\n  hosts:\n",
        text.as_yaml({}) + b"  x",
    ],
)
def test_a_foreign_file_has_no_hosts_to_keep(tmp_path, content):
    (tmp_path / "i.yaml").write_bytes(content)
    assert file.read_sections(tmp_path / "i.yaml") == {}


def test_replacing_follows_links_and_leaves_nothing_else(tmp_path):
    (link := tmp_path / "link.yaml").symlink_to("deep/er/real.yaml")
    assert [file.replace(link, data) for data in (b"a", b"a", b"b")] == [True, False, True]
    (real,) = (tmp_path / "deep/er").iterdir()
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (
        True,
        b"b",
        0o640,
    )


def test_a_place_that_cannot_hold_the_file(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "i.yaml"):
        with pytest.raises(ReconcilerError, match="cannot write the inventory"):
            file.replace(path, b"a")
    with pytest.raises(ReconcilerError, match=r"\.yaml, \.yml or \.json"):
        file.format_of(tmp_path / "hosts.ini")
