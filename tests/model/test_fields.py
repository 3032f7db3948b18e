import pytest

from reconciler.model.durations import parse_duration
from reconciler.model.fields import dig, parse_path, with_field, without_field
from reconciler.report.wording import path_text


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("spec.replicas", ("spec", "replicas")),
        (".spec.ports[0].port", ("spec", "ports", 0, "port")),
        ('labels["a.b/c"]', ("labels", "a.b/c")),
        (r"labels.a\.b", ("labels", "a.b")),
        ("env[name=A.B].value", ("env", "name=A.B", "value")),
        ("webhooks[*].name", ("webhooks", "*", "name")),
    ],
)
def test_a_path_parses_as_typed_and_as_a_plan_prints_it(text, path):
    assert parse_path(text) == path == parse_path(path_text(path))


@pytest.mark.parametrize("text", ["", ".", "a..b", "a[", "a[x]", "a[0]b"])
def test_a_malformed_path_is_refused(text):
    with pytest.raises(ValueError, match="not a field path"):
        parse_path(text)


def test_writers_leave_the_original_alone():
    original = {"a": [{"b": 1}], "c": {}}

    assert with_field(original, ("a", 0, "d", "e"), 2) == {"a": [{"b": 1, "d": {"e": 2}}], "c": {}}
    assert without_field(original, ("a", 0, "b")) == {"a": [{}], "c": {}}
    assert original == {"a": [{"b": 1}], "c": {}}
    assert dig(original, "a", 5, "b") is None


@pytest.mark.parametrize(
    ("text", "seconds"), [(90, 90), ("30s", 30), ("1h 30M", 5400), ("250ms", 0.25), ("1.5m", 90)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-1s", "5 minutes", "1m5", "inf", True])
def test_other_text_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)
