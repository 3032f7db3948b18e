import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import jsonschema
import pytest
import yaml

from reconciler.model.errors import ReconcilerError
from reconciler.model.options import State
from reconciler.settings import load as loader
from reconciler.settings.cron import cron_times
from reconciler.settings.json_schema import config_schema
from reconciler.settings.listen import parse_listen
from reconciler.settings.schema import Config, Edit, Seconds, Texts

FULL = """\
x-common: &common
  repo: https://example.com/shop.git
  git: {token_file: secrets/token, timeout: 1m30s}
  prune: no
interval: 5m
listen: 127.0.0.1:8080
inventory: {path: ../inventory.yaml}
health:
  - {kind: Widget, healthy: status.ready}
clusters:
  prod: {kubeconfig: prod.kubeconfig, verify_ssl: false}
  stage:
apps:
  platform: {repo: manifests, ref: null}
  shop:
    prune: true
    <<: *common
    cluster: [prod, stage]
    path: deploy
    depends_on: platform
    state: stopped
    edits:
      - {action: put, key: spec.replicas, value: 3, target: {kind: Deployment}}
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "config.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return loader.load_config(path)

    return load


@pytest.fixture
def problems(load):
    def problems(text):
        with pytest.raises(ReconcilerError) as caught:
            load(text)
        return [str(problem).partition("config.yaml:")[2] for problem in caught.value.problems]

    return problems


def app(lines):
    return f"apps:\n  a:\n    repo: .\n    {lines}\n"


def test_fills_every_kind_of_field(load, tmp_path):
    config = load(FULL)
    shop = config.apps["shop"]
    assert (config.interval, config.inventory.path) == (300, tmp_path.parent / "inventory.yaml")
    assert (config.clusters["stage"].name, config.clusters["prod"].verify_ssl) == ("stage", False)
    assert config.health[0].healthy == "status.ready"
    assert config.apps["platform"].repo == str(tmp_path / "manifests")
    assert config.apps["platform"].ref is None
    assert (shop.name, shop.repo, shop.prune) == ("shop", "https://example.com/shop.git", True)
    assert (shop.git.token_file, shop.git.timeout) == (tmp_path / "secrets/token", 90)
    assert (shop.path, shop.cluster) == (("deploy",), ("prod", "stage"))
    assert shop.state is State.STOPPED
    assert shop.edits == (Edit("put", "spec.replicas", 3, {"kind": "Deployment"}),)


@pytest.mark.parametrize(
    "saved",
    [
        FULL.replace("\n", "\r\n"),
        "\ufeff" + FULL,
        FULL.encode("utf-16"),
        f"---\n---\n{FULL}---\n",
        FULL.replace("stopped", "Stopped"),
        json.dumps(yaml.safe_load(FULL), indent="\t"),
    ],
    ids=["crlf", "bom", "utf-16", "blank documents", "case", "json"],
)
def test_other_ways_of_saving_mean_the_same(load, saved):
    assert load(saved) == load(FULL)


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "apps:\nclusters:\ninventory:\n"])
def test_empty(load, text):
    assert load(text) == Config()


def test_text_is_kept_as_typed(load):
    apps = load(
        "apps:\n"
        "  no: {repo: ., ref: 1.10, namespace: 123, parameters: {A: 0644, on: yes, B: }}\n"
        "  off: {repo: ., ref: 0123456, depends_on: no}\n"
    ).apps
    assert (apps["no"].ref, apps["no"].namespace, apps["off"].ref) == ("1.10", "123", "0123456")
    assert apps["no"].parameters == {"A": "0644", "on": "yes", "B": ""}


@pytest.mark.parametrize(
    ("word", "ansible", "kubectl"),
    [
        ("y", "y", True),
        ("no", False, False),
        ("0644", 420, 420),
        ("1e3", "1e3", 1000),
        ("22:22", 1342, "22:22"),
        ("2024-01-01", "2024-01-01", "2024-01-01"),
        ("'1'", "1", "1"),
        ("!!str 1", "1", "1"),
        ("=", "=", "="),
        ("~", None, None),
        ("{80: [n]}", {80: ["n"]}, {"80": [False]}),
    ],
)
def test_vars_follow_ansible_and_values_follow_kubectl(load, word, ansible, kubectl):
    loaded = load(
        app(f"vars:\n      v: &v {word}\n    helm: {{values: {{vars: {{v: *v}}}}}}")
        + "    edits: [{action: put, key: a, value: *v}]\n"
    ).apps["a"]
    assert repr(loaded.vars["v"]) == repr(ansible)
    assert repr(loaded.helm.values["vars"]["v"]) == repr(loaded.edits[0].value) == repr(kubectl)


def test_only_paths_are_expanded(load, monkeypatch):
    monkeypatch.setenv("CREDENTIALS", "/run/credentials")
    monkeypatch.setenv("HOME", "/home/me")
    loaded = (
        load(
            app("git: {token_file: '${CREDENTIALS}/t', ca_file: ~/ca, username: '${CREDENTIALS}'}")
        )
        .apps["a"]
        .git
    )
    assert (loaded.token_file, loaded.ca_file) == (Path("/run/credentials/t"), Path("/home/me/ca"))
    assert loaded.username == "${CREDENTIALS}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (app("namspace: x"), "4: apps.a.namspace: unknown key. Did you mean 'namespace'?"),
        (app("name: x"), "4: apps.a.name: unknown key"),
        (app("x-y: x"), "4: apps.a.x-y: unknown key"),
        (app("repo: x"), "4: apps.a.repo: duplicate key, first on line 3"),
        (app("vars: {a: {b: 1, b: 2}}"), "4: apps.a.vars.a.b: duplicate key"),
        (app("vars: {a: {{ b }}}"), "4: apps.a.vars.a: a key is a list or mapping"),
        (app("vars: {a: !vault x}"), "4: apps.a.vars.a: a !vault value belongs in"),
        (app("prune: maybe"), "4: apps.a.prune: must be true or false"),
        (app("prune:"), "4: apps.a.prune: has no value"),
        (app("path:"), "4: apps.a.path: has no value"),
        (app("path: []"), "4: apps.a.path: names no file"),
        (app("path: {a: b}"), "4: apps.a.path: must be a text or a list"),
        (app("state: stoped"), "4: apps.a.state: 'stoped' is not known. Did you mean 'stopped'?"),
        (app("strategy: [apply, merge]"), "4: apps.a.strategy: 'apply' cannot be in a list"),
        (app("ignore:\n    - a\n    - a[b"), "6: apps.a.ignore[1]: 'a[b' is not a field path"),
        (app("cluster: prod"), "4: apps.a.cluster[0]: 'prod' is not in clusters"),
        (app("depends_on: [b]"), "4: apps.a.depends_on[0]: 'b' is not in apps"),
        (app("depends_on: a"), "4: apps.a.depends_on: a cycle: a -> a"),
        (app("renamed_from: a"), "4: apps.a.renamed_from: 'a' is still a configured app"),
        (app("ref: --upload-pack=x"), "4: apps.a.ref: '--upload-pack=x' is not the name"),
        (app("namespace: Shop"), "4: apps.a.namespace: a name is at most 63"),
        (app("edits: [{action: put}]"), "4: apps.a.edits[0].key: is required"),
        (app("edits: [{action: put, key: a, index: x}]"), "4: apps.a.edits[0].index: must be a"),
        (app("git: {ca_file: '${NOT_SET_}'}"), "4: apps.a.git.ca_file: the environment variable"),
        (app("<<: 1"), "4: apps.a: << takes a mapping"),
        ("apps: {a: }", "1: apps.a.repo: is required"),
        ("apps: {a: {repo: [x]}}", "1: apps.a.repo: must be a single value"),
        ("apps: {a: {repo: 'ext::x'}}", "1: apps.a.repo: remote helpers"),
        ("apps: {A_b: {repo: .}}", "1: apps.A_b: a name is at most 53"),
        ("apps: {" + "a" * 54 + ": {repo: .}}", "1: apps." + "a" * 54 + ": a name is at most 53"),
        ("apps: [a]", "1: apps: must be a mapping"),
        ("- a", "1: must be a mapping"),
        ("interval: 0s", "1: interval: must be longer than zero"),
        ("interval: -5", "1: interval: '-5' is not a duration"),
        ("interval: 30s\nschedule: '@daily'", "2: schedule: interval is set too"),
        ("schedule: 61 * * * *", "1: schedule: '61 * * * *' is not a cron schedule: bad minute"),
        ("listen: 8080", "1: listen: must be host:port"),
        ("apps:\n\ta: b", "2: not valid YAML"),
        ("apps:\n---\napps:", "3: a second document"),
    ],
)
def test_a_mistake_gives_one_problem_with_line_and_key(problems, text, expected):
    (problem,) = problems(text)
    assert problem.startswith(expected)


def test_all_problems_come_at_once_in_line_order(problems):
    found = problems("listen: x\n" + app("cluster: c\n    wait: 7\n    reff: x") + "interval: x")
    assert [problem.split(":")[0] for problem in found] == ["1", "5", "6", "7", "8"]


def test_a_cycle_is_named_in_the_direction_of_dependence(problems):
    apps = {a: {"repo": ".", "depends_on": b} for a, b in ("ab", "bc", "ca")}
    assert problems(yaml.dump({"apps": apps}))[0].endswith("a -> b -> c -> a")


@pytest.mark.parametrize(
    "text",
    [
        "clusters: {a: {password: [hunter2]}}",
        "clusters: {a: {password:hunter2}}",
        "clusters: {a: {pasword: hunter2}}",
        "clusters: {a: {password: !hunter2 }}",
        "clusters: {a: {password: *hunter2}}",
        "clusters: {a: {password: 'hunter2}}",
        "clusters: {a: hunter2}",
        "apps: {a: {repo: 'https://me:hunter2@example.com/r'}}",
        "apps: {a: {repo: 'https://hunter2@example.com/r'}}",
        app("vars: {a: !!int hunter2}"),
        app('git: {ssh_key_file: "BEGIN\\nhunter2"}'),
    ],
)
def test_credentials_are_never_quoted(problems, text):
    assert "hunter2" not in "".join(problems(text))


def bomb(item):
    levels = [
        f"x-{n}: &a{n} {item.replace('@', ','.join([f'*a{n - 1}'] * 9))}" for n in range(1, 30)
    ]
    return "\n".join(["x-0: &a0 {a: b}", *levels])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (bomb("[@]"), "aliases expand"),
        (bomb("{<<: [@]}"), "aliases expand"),
        ("x-a: &a [*a]", "nested deeper"),
        ("x-a: " + "[" * 200 + "]" * 200, "nested deeper"),
        ("x-a: " + "[" * 100_000, "nest"),
        ("#" * 17 * 2**20, "larger than"),
    ],
    ids=["aliases", "merges", "loop", "deep", "very deep", "large"],
)
def test_limits(problems, text, expected):
    assert expected in problems(text)[0]


def test_missing_file(tmp_path):
    with pytest.raises(ReconcilerError, match=r"none\.yaml: cannot read the config"):
        loader.load_config(tmp_path / "none.yaml")


def test_a_long_chain_of_apps(load):
    lines = [f"  a{n}: {{repo: ., depends_on: a{n - 1}}}" for n in range(1, 1000)]
    assert len(load("\n".join(["apps:", "  a0: {repo: .}", *lines])).apps) == 1000


@dataclass(frozen=True)
class Window:
    name: str = ""
    length: Seconds | None = None
    days: Texts | None = None
    files: tuple[Path, ...] = ()
    weights: dict[str, float] = field(default_factory=dict)


def test_new_fields_need_no_new_code(tmp_path):
    node = loader.nodes.compose(b"{name: w, length: 1h, days: 1, files: [a], weights: {a: 2}}", "")
    window = loader._Reader("", tmp_path).value(node, Window, ("window",))
    assert window == Window("w", 3600, ("1",), (tmp_path / "a",), {"a": 2.0})


def test_json_schema_describes_the_file():
    schema = json.loads(json.dumps(config_schema()))
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    validator.validate(yaml.safe_load(FULL))
    for bad in ("name: x", "state: x", "wait_timeout: 0", "edits: [{key: a}]"):
        assert not validator.is_valid(yaml.safe_load(app(bad)))


@pytest.mark.parametrize(
    ("schedule", "days"),
    [("@daily", [2, 3]), ("0 0 * * 0", [7, 14]), ("0 0 * * 7", [7, 14]), ("0 0 3 * fri", [3, 5])],
)
def test_cron(schedule, days):
    times = cron_times(schedule, datetime(2024, 1, 1, tzinfo=UTC))
    assert [time.day for time in islice(times, 2)] == days


def test_listen():
    assert parse_listen("[::1]:80") == ("::1", 80)
    assert parse_listen("localhost:0") == ("localhost", 0)
    for bad in (":80", "a:65536", "http://a:80", "::1:80"):
        with pytest.raises(ValueError, match="host:port"):
            parse_listen(bad)
