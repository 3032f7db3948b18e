"""The unit files, as systemd judges them. `make check-shipping` runs them."""

import re
import shutil
import subprocess

import pytest

from tests.support.paths import ROOT

UNITS = [ROOT / "systemd" / name for name in ("reconciler.service", "reconciler-sync.service")]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_exposure_is_under_two(unit):
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=19", unit]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    assert unit.name not in done.stderr


def test_both_units_run_under_the_same_rules():
    daemon, once = (re.search(r"(?s)\nUser=.*EPERM\n", unit.read_text())[0] for unit in UNITS)
    assert daemon == once
