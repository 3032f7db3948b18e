import subprocess
import sys

import pytest

from reconciler.health.judge import Judge
from reconciler.model.errors import ReconcilerError
from reconciler.settings.schema import HealthRule

RULE = HealthRule(
    kind="Database",
    group="example.com",
    healthy="status.conditions.exists(c, c.type == 'Up' && c.status == 'True')",
    progressing="self.status.copies < object.spec.copies",
    degraded="status.broken",
    suspended="spec.asleep",
    message="'copies: ' + string(status.copies)",
)
UP = {"conditions": [{"type": "Up", "status": "True"}]}


def database(status=None, **spec):
    return {
        "apiVersion": "example.com/v1",
        "kind": "Database",
        "metadata": {"name": "a", "generation": 2},
        "spec": {"copies": 2, **spec},
        "status": status,
    }


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (database(), "progressing"),
        (database({"conditions": None}), "progressing"),
        (database({"conditions": [{}]}), "progressing"),
        (database(UP), "healthy"),
        (database(UP | {"copies": 1}), "progressing"),
        (database(UP | {"broken": True}), "degraded"),
        (database(UP | {"observedGeneration": 1}), "progressing"),
        (database({"observedGeneration": 1}, asleep=True), "suspended"),
    ],
)
def test_verdict(obj, expected, caplog):
    assert Judge([RULE]).assess(obj).health == expected
    assert caplog.records == []


@pytest.mark.parametrize(
    "expression",
    [
        "status.a == 1 && status.b == 2",
        "status.a == 1 || status.b == 2",
        "!(status.a == 1)",
        "status.a != 'Failed'",
        "status.a ? true : false",
        "status.a in ['x']",
        "size(status.a) > 0",
        "status.a.startsWith('x')",
        "status.list[3] == 1",
        "status['a'] == 1",
        "status.a.all(x, x > 1)",
        "status.list.all(x, x.a > 1)",
        "status.list.filter(x, x.a > 1).size() > 0",
        "absent.a == 1 && absent.b == 1",
    ],
)
def test_a_missing_field_is_not_true_yet(expression, caplog):
    judge = Judge([HealthRule("Database", expression)])
    assert judge.assess(database({"list": [{}, {}]})).health == "progressing"
    assert caplog.records == []


def test_message():
    assert Judge([RULE]).assess(database({"copies": 1})).message == "copies: 1"


@pytest.mark.parametrize("expression", ["status.word > 1", "status.word", "int(status.word) > 1"])
def test_a_rule_that_cannot_be_evaluated_says_so_and_quotes_nothing(expression, caplog):
    verdict = Judge([HealthRule("Database", expression)]).assess(database({"word": "hunter2"}))
    assert verdict.health == "degraded"
    assert verdict.message.startswith("health rule for Database: healthy")
    assert "hunter2" not in verdict.message + caplog.text


def test_a_secret_gets_no_message_from_its_data():
    judge = Judge([HealthRule("Secret", "has(data.key)", message="data.key")])
    verdict = judge.assess({"apiVersion": "v1", "kind": "Secret", "data": {"key": "aHVudGVy"}})
    assert judge.covers("", "Secret")
    assert verdict.health == "healthy"
    assert "aHVudGVy" not in verdict.message


@pytest.mark.parametrize(
    ("group", "kind", "api_version", "applies"),
    [
        ("", "Database", "example.com/v1", True),
        ("Example.com/v1", "Database", "example.com/v2", True),
        ("other.com", "Database", "example.com/v1", False),
        ("", "Service", "v1", True),
        ("", "Service", "serving.knative.dev/v1", False),
        ("apps", "Deployment", "apps/v1", True),
    ],
)
def test_which_objects_a_rule_is_for(group, kind, api_version, applies):
    judge = Judge([HealthRule(kind, "true", group, message="'mine'")])
    assert (judge.assess({"apiVersion": api_version, "kind": kind}).message == "mine") is applies


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ([HealthRule("Database", "status.a ==")], "Database: healthy: .* is not valid CEL"),
        ([HealthRule("Database", "true", degraded="")], "Database: degraded: .* not valid CEL"),
        ([HealthRule("Database", "status.a.exist(x, x)")], "Database: .* Did you mean 'exists'"),
        ([RULE, RULE], "two health rules for Database"),
    ],
)
def test_a_bad_rule_is_refused_at_once(rules, said):
    with pytest.raises(ReconcilerError, match=said):
        Judge(rules)


def test_cel_is_not_loaded_without_rules():
    code = "import sys, reconciler.health.judge as j; j.Judge(); print('celpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "False\n"
