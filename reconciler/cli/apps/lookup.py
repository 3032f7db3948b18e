"""Finds the apps that a command names, by their records in each cluster."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from reconciler.cli import exit_codes
from reconciler.cli.configure import configure
from reconciler.cli.options import Flags
from reconciler.cli.output import complain
from reconciler.cli.session import with_fleet
from reconciler.engine.fleet import Fleet
from reconciler.engine.standing import Standing, standings
from reconciler.model.errors import ReconcilerError, suggest
from reconciler.settings.placement import chosen_clusters


@dataclass(frozen=True)
class Found:
    fleet: Fleet
    apps: list[Standing]
    configured: bool


def operate(
    app: str | None, flags: dict[str, Any], work: Callable[[Found], Awaitable[int | None]]
) -> int:
    """Runs `work` on the app in each cluster that has it, or with no name on every app.

    A cluster that cannot be reached fails the command, after the others have been served.
    """
    given = Flags(**flags)
    setup = configure(replace(given, namespace=None), need_apps=False)
    clusters = chosen_clusters(setup.config)

    async def run(fleet: Fleet) -> int:
        found, problems = await standings(fleet, clusters, configured=setup.file is not None)
        named = [standing for standing in found if app in (None, standing.store.app)]
        if app is None and given.namespace is not None:
            named = [one for one in named if _namespace(fleet, one) == given.namespace]
        if problems and not named:
            raise ReconcilerError.of(*problems)
        if app and not named:
            names = sorted({standing.store.app for standing in found})
            remedy = suggest(app, names) or "Check the cluster and --record-namespace."
            raise ReconcilerError(f"there is no app {app!r}", remedy=remedy)
        code = await work(Found(fleet, named, setup.file is not None))
        complain("error", problems)
        return exit_codes.FAILED if problems else code or exit_codes.OK

    return with_fleet(setup, run)


def _namespace(fleet: Fleet, standing: Standing) -> str | None:
    if record := standing.store.record:
        return record.source.namespace
    app = fleet.config.apps.get(standing.store.app)
    return app.namespace if app else None


def title(standing: Standing) -> str:
    return f"{standing.store.app} on {standing.connection.name}"
