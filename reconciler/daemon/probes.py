"""Whether the daemon is alive and ready. Asked on the event loop, so a stuck loop never answers."""

from reconciler.daemon.crew import Crew


def why_not_alive(crew: Crew) -> list[str]:
    """Only what a restart could mend. A dead cluster or Git server is no reason."""
    return [f"a pass of {worker.name} is stuck" for worker in crew.workers.values() if worker.stuck]


def why_not_ready(crew: Crew) -> list[str]:
    """One cluster is enough: webhooks and the page must stay reachable for its apps."""
    sites = [site for site in crew.sites if site.workers]
    if sites and not any(site.connected for site in sites):
        return ["no cluster is connected"]
    return []
