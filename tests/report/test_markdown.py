import random

import pytest
from markdown_it import MarkdownIt

from reconciler.model.errors import Problem
from reconciler.model.objects import Key, Origin
from reconciler.model.results import Action, Change, Edited, FieldChange, Result
from reconciler.report.markdown import results_markdown

GITHUB_LIMIT = 65_536
AWKWARD = [
    *("`", "```", "`" * 90, "|", "<img src=x>", "</details>", "</code>", "@team", "#12", "\n"),
    *("\n\n", "\r\n", "\n/merge\n", "[a](b)", "**", "\\", "&amp;", "~~~", " ", "😀", "<!--"),
]


def change(action, name, after=None, **more):
    fields = (FieldChange(("data", "a"), Edited.CHANGED, "old", after),) if after else ()
    return Change(action, Key("", "ConfigMap", "shop", name), "v1", fields=fields, **more)


def plan(*changes, app="shop", **more):
    return Result(app, revision="0123456789", dry_run=True, changes=changes, **more)


def outside_code(markdown):
    """The HTML of a comment without what is in its code elements."""
    first, *rest = MarkdownIt("commonmark").enable("table").render(markdown).split("<code")
    return first + "".join(part.split("</code>", 1)[1] for part in rest)


def test_summary_then_what_is_lost_then_folded_diffs():
    held = change(Action.HELD, "disk", held_action=Action.DELETE, reason="it holds data")
    changes = change(Action.UPDATE, "web", "new"), change(Action.DELETE, "old"), held
    text = results_markdown([plan(*changes, unchanged=4, approval_id="abc")])
    expected = [
        "### Plan: 1 to update, 1 to delete, 1 held, 4 unchanged",
        "**delete** `ConfigMap shop/old`",
        "**held delete** `ConfigMap shop/disk`: `it holds data`",
        "`reconciler approve shop --id abc`",
        "<details><summary><b>update</b> <code>ConfigMap shop/web</code></summary>",
        '```diff\n! data.a: "old" → "new"\n```',
    ]
    places = [text.index(part) for part in expected]
    assert places[0] == 0
    assert places == sorted(places)


def test_failed_apps_come_first_and_quiet_ones_are_counted():
    results = [plan(change(Action.CREATE, "a")), plan(app="q"), plan(app="r")]
    text = results_markdown([*results, plan(app="bad", errors=(Problem("no such file"),))])
    assert text.index("`bad`") < text.index("`shop`") < text.index("2 apps with no changes")
    assert "`bad: no such file`" in text


def test_diffs_go_before_deletions_do():
    updates = [change(Action.UPDATE, f"u{n}", "é" * 900) for n in range(200)]
    deletions = [change(Action.DELETE, f"d{n}") for n in range(600)]
    text = results_markdown([plan(*updates, *deletions)])
    assert GITHUB_LIMIT * 0.9 < len(text.encode()) <= GITHUB_LIMIT
    assert all(f"`ConfigMap shop/d{n}`" in text for n in range(600))
    assert all(f"shop/u{n}<" in text for n in range(200))
    assert f"Diffs that do not fit: {200 - text.count('<details>')}." in text


def test_too_much_of_everything_fits_and_says_what_is_missing():
    problems = (Problem("😀" * 5000),) * 3
    changes = [change(action, "n" * 250, "x\n" * 300) for action in Action]
    results = [
        plan(*changes, app=f"app{n}", errors=problems, warnings=problems, approval_id="abc")
        for n in range(500)
    ]
    text = results_markdown(results)
    assert len(text.encode()) <= GITHUB_LIMIT
    assert "500 to delete" in text.splitlines()[0]
    assert f"… and {1500 - text.count(' **'):,} more" in text
    assert "reconciler approve app0" in text
    assert "😀" in text.partition("Errors")[2].partition("####")[0]


@pytest.mark.parametrize("seed", range(40))
def test_users_text_changes_nothing_outside_code(seed):
    def comment(text):
        changes = [
            change(action, text, text, reason=text, origin=Origin(text)) for action in Action
        ]
        problems = (Problem(text),)
        result = plan(*changes, app=text, errors=problems, notes=problems, approval_id="a")
        return results_markdown([result, result])

    text = comment("".join(random.Random(seed).choices(AWKWARD, k=6)))
    assert outside_code(text) == outside_code(comment("plain"))
    assert not any(line.startswith("/") for line in text.splitlines())


def test_drift_that_was_left_is_not_told_as_done():
    left = change(Action.UPDATE, "a", "git", drift=True), change(Action.RECREATE, "b", drift=True)
    text = results_markdown([Result("shop", unrepaired=left)])
    assert text.count("<b>not repaired</b>") == 2
    assert "updated" not in text and "recreat" not in text
