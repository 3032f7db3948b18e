"""The manual's plans and CI jobs, in a checkout such as a forge makes."""

import re

import pytest
import yaml

from tests.docs.manual import needs, runnable, runs
from tests.docs.reader import SHOP, taking_forms
from tests.support.objects import config_map
from tests.support.rendering import write

DELETION = "**delete** `ConfigMap shop/b`"


@pytest.fixture
def base(reader):
    """The commit before one that removes `ConfigMap b`."""
    commit = reader.publish({"deploy/app.yaml": [config_map("a"), config_map("b")]})
    reader.shop.git("switch", "--create", "change")
    reader.publish({"deploy/app.yaml": config_map("a")})
    return commit


@runs(text="pull-requests.md: origin/main")
def test_plans(reader, text, base):
    reader.check_out()
    reader.configure(SHOP)

    printed = reader.type(text, [1, 1, 1])

    assert printed.count(DELETION) == 2


def run_job(reader, steps):
    """Also with a broken manifest, which must fail the job. Both forges use `bash -e`."""
    for code in (0, 1):
        failed = [done for step in steps if (done := reader.bash(step, "-e")).returncode]
        assert len(failed) == code, failed
        write(reader.home, {"deploy/app.yaml": "kind: ["})


@runs(text="pull-requests.md: runs-on")
def test_github_actions(reader, text, base, tmp_path):
    checkout, *steps = yaml.safe_load(text)["jobs"]["plan"]["steps"]
    reader.check_out(f"--depth={checkout['with']['fetch-depth']}")
    reader.env |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}

    run_job(reader, [runnable([step["run"]]) for step in steps])

    assert re.search(f"{re.escape(DELETION)}.*app.yaml:", (tmp_path / "summary").read_text(), re.S)


@needs("curl")
@runs(text="pull-requests.md: CI_PIPELINE_SOURCE")
def test_gitlab_ci(reader, text, base, tmp_path):
    reader.check_out("--depth=1")
    reader.stand_ins["/tmp/plan.md"] = str(tmp_path / "plan.md")
    with taking_forms() as (url, notes):
        reader.env |= {"CI_MERGE_REQUEST_DIFF_BASE_SHA": base, "CI_API_V4_URL": url}
        run_job(reader, [runnable(yaml.safe_load(text)["plan"]["script"])])

    assert DELETION in notes[0]["body"] and "app.yaml:" in notes[1]["body"]
