"""Real projects' manifests, from a Git repo to an empty cluster in one pass."""

import shutil

import pytest

from reconciler.sandbox.control_plane import Sandbox
from tests.support.cli import App
from tests.support.cluster import Audit, Kubectl
from tests.support.paths import CORPUS, needs_corpus
from tests.support.waiting import eventually

pytestmark = needs_corpus

SETS = ["guestbook", "online-boutique", "ingress-nginx", "gateway-api", "kube-prometheus"]
# All that kubectl may find: our marks, which it would leave, and what follows from a write.
NOT_FROM_MANIFESTS = ("generation:", "reconciler.dev/")


@pytest.mark.parametrize("name", SETS)
def test_a_set_syncs_at_once_and_is_then_idle(name, tmp_path):
    # Each has a cluster of its own: they bring webhooks and APIServices that cannot answer here.
    # With no node, Jobs do not finish and remove themselves, which kubectl would see as a change.
    with Sandbox(tmp_path / "sandbox", node=False, audit=True) as sandbox:
        app = App(tmp_path, sandbox.kubeconfig, "default")
        shutil.copytree(
            CORPUS / "plain" / name, app.repo.path / name, copy_function=shutil.copyfile
        )
        app.repo.commit({})

        created = app.sync().app["changes"]
        audit = Audit(sandbox)
        second = app.sync().app

        assert (second["changes"], second["unchanged"]) == ([], len(created))
        sent = [request for request in audit.requests() if request.writes or request.dry_run]
        assert [request for request in sent if request.namespace != "reconciler-system"] == []
        # Gateway API's own policy refuses any write to these CRDs, kubectl's dry run included.
        Kubectl(sandbox)("delete", "validatingadmissionpolicybindings", "--all")
        diff = eventually(lambda: _diff(sandbox, app.repo.path / name))
        objects = [text for text in diff.stdout.split("diff -u") if "PolicyBinding" not in text]
        changed = [line for line in "".join(objects).splitlines() if line[:2] in ("+ ", "- ")]
        assert [line for line in changed if not any(w in line for w in NOT_FROM_MANIFESTS)] == []


def _diff(sandbox, folder):
    # Without force, kubectl conflicts over each `readOnly: false`, which the server does not store.
    diff = Kubectl(sandbox).run("diff", "--server-side", "--force-conflicts", "-R", "-f", folder)
    return diff.returncode in (0, 1) and diff
