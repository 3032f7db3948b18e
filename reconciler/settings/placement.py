"""Which clusters each app goes to, and where its record is kept there."""

from typing import NamedTuple

from reconciler.model.errors import ReconcilerError
from reconciler.settings.schema import AD_HOC, App, Config


class Slot(NamedTuple):
    """An app and one of its clusters, by their keys in the config."""

    app: str
    cluster: str


def clusters_of(config: Config, app: App) -> tuple[str, ...]:
    """An app that names no cluster is never sent to one by a guess among several."""
    if app.cluster:
        return app.cluster
    for name in ("", "default", *(config.clusters if len(config.clusters) == 1 else ())):
        if name in config.clusters:
            return (name,)
    choices = f"one of: {', '.join(config.clusters)}."
    if AD_HOC in config.apps:
        raise ReconcilerError("the config has several clusters", remedy=f"Give --cluster {choices}")
    raise ReconcilerError(
        f"app {app.name} names no cluster", remedy=f"Set its cluster to {choices}"
    )


def slots_of(config: Config) -> list[Slot]:
    apps = config.apps.items()
    return [Slot(name, cluster) for name, app in apps for cluster in clusters_of(config, app)]


def chosen_clusters(config: Config) -> list[str]:
    return [config.only.cluster] if config.only.cluster else list(config.clusters)


def chosen_slots(config: Config) -> list[Slot]:
    apps, clusters = config.only.apps, chosen_clusters(config)
    return [
        s for s in slots_of(config) if s.cluster in clusters and (apps is None or s.app in apps)
    ]


def record_namespace(config: Config, slot: Slot) -> str:
    app, cluster = config.apps.get(slot.app, App()), config.clusters[slot.cluster]
    return app.record_namespace or cluster.record_namespace or config.record_namespace


def dependency_groups(config: Config) -> dict[str, str]:
    """For each app, one name that it shares with all those that `depends_on` links it to."""
    groups = {name: {name} for name in config.apps}
    for name, app in config.apps.items():
        for other in app.depends_on:
            smaller, larger = sorted((groups[name], groups[other]), key=len)
            larger |= smaller
            groups.update(dict.fromkeys(smaller, larger))
    names = {id(group): min(group) for group in {id(g): g for g in groups.values()}.values()}
    return {name: names[id(group)] for name, group in groups.items()}
