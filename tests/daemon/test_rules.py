"""The daemon's pure rules, and the settings that only it uses."""

from datetime import datetime

import pytest

from reconciler.daemon.fights import Fights
from reconciler.daemon.notify.notifications import service_for
from reconciler.engine.windows import next_change, why_closed
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key
from reconciler.model.results import Action, Change, Result
from reconciler.record.state import Orders
from reconciler.settings.load import load_config
from reconciler.settings.schema import Notification, Window

KEY = Key("", "ConfigMap", "shop", "settings")
OFFICE = Window("0 9 * * 1-5", 8 * 3600, timezone="Europe/Paris")
LUNCH = Window("0 11 * * *", 3600, "deny")
NIGHT = Window("0 1 * * 0", 4 * 3600, timezone="Europe/Paris")


@pytest.mark.parametrize(
    ("windows", "now", "closed", "until"),
    [
        ((OFFICE,), "2027-01-04T07:59:59Z", True, "2027-01-04T08:00Z"),
        ((OFFICE,), "2027-01-04T08:00Z", False, "2027-01-04T16:00Z"),
        ((OFFICE,), "2027-01-08T16:00Z", True, "2027-01-11T08:00Z"),
        ((OFFICE,), "2027-07-05T07:00Z", False, "2027-07-05T15:00Z"),
        ((OFFICE, LUNCH), "2027-01-04T11:30Z", True, "2027-01-04T12:00Z"),
        ((LUNCH,), "2027-01-04T12:00Z", False, "2027-01-05T11:00Z"),
        ((NIGHT,), "2027-03-28T03:30Z", False, "2027-03-28T04:00Z"),  # The clocks go forward.
    ],
)
def test_windows(windows, now, closed, until):
    now = datetime.fromisoformat(now)
    assert bool(why_closed(Orders(), windows, now)) == closed
    assert next_change(Orders(), windows, now) == datetime.fromisoformat(until)


def test_a_fight_backs_off_and_ends_when_the_rival_does():
    fights, delays = Fights(), []
    repair = Change(Action.UPDATE, KEY, "v1", drifted_by=("rival",), drift=True)
    for now in range(13):
        fights.note([repair], now)
        delays.append(fights.not_before(KEY) - now)
    assert delays == [0, 0, 0, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]

    fights.note([], 400)

    assert (fights.problems(), fights.not_before(KEY)) == ([], 0)


def test_drift_that_a_pause_holds_is_no_fight():
    fights = Fights()
    for now in range(10):
        held = Change(Action.HELD, KEY, "v1", drifted_by=("rival",), drift=True)
        fights.note(Result("shop", changes=(held,)).made, now)
    assert fights.problems() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("webhook: {}", "exactly one of secret_file and secret_env"),
        ("notifications: [{url_file: a, url_env: B}]", "exactly one of url_file and url_env"),
        ("notifications: [{url_env: B, events: [failures]}]", "failure"),
        ("windows: [{schedule: '9 * *', duration: 1h}]", "not five cron fields"),
        ("windows: [{schedule: '0 0 31 2 *', duration: 1h}]", "'0 0 31 2 *'"),
        ("windows: [{schedule: '@daily', duration: 1h, timezone: Paris}]", "not a time zone"),
        ("windows: [{schedule: '@daily', duration: 1h, timezone: ../x}]", "not a time zone"),
        ("windows: [{schedule: '@daily', duration: 1h, timezone: Europe}]", "not a time zone"),
        ("service_account: a/b/c", "name or namespace/name"),
        ("service_account: 'system:admin'", "name or namespace/name"),
        ("service_account: ''", "name or namespace/name"),
    ],
)
def test_bad_settings_are_named_with_their_line(tmp_path, text, message):
    indent = "    " if text.startswith(("windows", "service")) else ""
    (tmp_path / "config.yaml").write_text(f"apps:\n  shop:\n    repo: /shop\n{indent}{text}\n")
    with pytest.raises(ReconcilerError) as raised:
        load_config(tmp_path / "config.yaml")
    (problem,) = raised.value.problems
    assert message in str(problem) and problem.origin.line == 4


@pytest.mark.parametrize("variable", ["URL", "slack://planted-marker"])
def test_a_bad_notification_url_is_refused_and_not_shown(monkeypatch, capfd, caplog, variable):
    monkeypatch.setenv("URL", "nosuch://planted-marker")
    with pytest.raises(ReconcilerError, match="notifications") as raised:
        service_for(Notification(url_env=variable))
    assert "marker" not in str(raised.value) + caplog.text + "".join(capfd.readouterr())
