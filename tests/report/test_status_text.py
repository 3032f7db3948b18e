"""The tables of `status` and `history`."""

from click import style, unstyle

from reconciler.record.state import Entry
from reconciler.report.standing import entry_json
from reconciler.report.status_text import history_text
from reconciler.report.text import table


def test_a_verdict_is_coloured_and_a_name_that_looks_like_one_is_not():
    text = table(("APP", "STATE", "N"), [("held", "failed", "1"), ("b", "synced", "2")])

    assert text.split("\n")[1] == f"held  {style('failed', fg='red')}  1"
    assert unstyle(text).split("\n") == ["APP   STATE   N", "held  failed  1", "b     synced  2"]


def test_history_tells_what_was_done_with_the_details_under_each_row():
    counts, changes, errors = {"create": 2, "repair": 1}, ("create Pod a",), ("no\nluck\x1b",)
    entry = Entry(0, "abc", "failed", "A", "S", counts, changes, errors, {})
    apps = [{"name": "shop", "cluster": "lab", "history": [entry_json(entry)] * 2}]

    _, _, row, *rest = unstyle(history_text(apps, verbose=True)).split("\n")

    assert "2 created, 1 repaired" in row
    details = ["  create Pod a", "  no luck\\x1b"]
    assert rest == [*details, row, *details]
