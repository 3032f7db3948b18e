"""The demo, the example app and the example config, as the README gives them."""

import os
import re
import shlex
import subprocess
import sys
import zipfile

from reconciler.settings.load import load_config
from tests.support.cli import reconciler
from tests.support.paths import ROOT


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")

    # Run from there, the unpacked package comes first on the path of the demo and its commands.
    demo = subprocess.run(
        [sys.executable, "-m", "reconciler", "demo"],
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert demo.returncode == 0, demo.stdout + demo.stderr
    for step in (
        "7 created; healthy",
        "spec.replicas: 2 → 3",
        "drift, by kubectl-set",
        "web.shop.svc.",
    ):
        assert step in demo.stdout


def test_each_extra_renders_as_its_readme_says(render_tools):
    readme = (ROOT / "manifests-example" / "README.md").read_text()
    commands = re.findall(r"`reconciler (render [^`]+)`", readme)

    assert len(commands) == len(list((ROOT / "manifests-example" / "extras").iterdir()))
    for command in commands:
        ran = reconciler(*shlex.split(command), "-o", "json", cwd=ROOT, expect=0)
        assert ran.json["items"]
        assert "not-a-real-key" not in ran.output


def test_the_example_config_plans(sandbox, tmp_path):
    flags = ("--kubeconfig", sandbox.kubeconfig, "--state-dir", tmp_path, "-n", "example-config")

    ran = reconciler("plan", "-c", ROOT / "config" / "config.yaml", *flags, expect=1)

    assert "Cocoa" in ran.stdout
    assert "128mb" in ran.stdout


def test_the_example_config_also_loads_with_its_comments_taken_in(tmp_path):
    text = (ROOT / "config" / "config.yaml").read_text()
    file = tmp_path / "config.yaml"
    file.write_text(re.sub(r"(?m)^( *)# (?=clusters:|payments:|  )", r"\1", text))

    config = load_config(file)

    assert config.apps["payments"].cluster == tuple(config.clusters) == ("prod", "edge")
