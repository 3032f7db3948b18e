"""Whether the daemon is alive and ready. Asked on the event loop, so a stuck loop never answers."""

from reconciler.daemon.supervisor import Supervisor


def why_not_alive(supervisor: Supervisor) -> list[str]:
    """Only what a restart could mend. A dead cluster or Git server is no reason."""
    return [
        f"a pass of {worker.name} is stuck"
        for worker in supervisor.workers.values()
        if worker.stuck
    ]


def why_not_ready(supervisor: Supervisor) -> list[str]:
    """One cluster is enough: webhooks and the page must stay reachable for its apps."""
    cluster_loops = [
        cluster_loop for cluster_loop in supervisor.cluster_loops if cluster_loop.workers
    ]
    if cluster_loops and not any(cluster_loop.connected for cluster_loop in cluster_loops):
        return ["no cluster is connected"]
    return []
