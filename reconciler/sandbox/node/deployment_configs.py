"""The status that OpenShift would give a DeploymentConfig. No pods are made for one."""

from reconciler.model.fields import dig, leaves
from reconciler.sandbox.node.pods import Outcome, failure_of
from reconciler.sandbox.node.writes import Object, Write, condition, set_status, simulated


def react(config: Object) -> list[Write]:
    outcome = _outcome(config)
    done = outcome == Outcome.RUNNING
    if done:
        progress = condition("Progressing", True, "NewReplicationControllerAvailable")
    elif outcome in (Outcome.PENDING, Outcome.UNREADY):
        progress = condition("Progressing", True, "ReplicationControllerUpdated")
    else:
        message = "the rollout failed: simulated by the sandbox"
        progress = condition("Progressing", False, "ProgressDeadlineExceeded", message)
    wanted = dig(config, "spec", "replicas")
    replicas = wanted if isinstance(wanted, int) else 1
    ready = replicas if done else 0
    generation = config["metadata"]["generation"]
    status = {
        "observedGeneration": generation,
        "latestVersion": generation,
        "replicas": replicas,
        "updatedReplicas": replicas,
        "readyReplicas": ready,
        "availableReplicas": ready,
        "unavailableReplicas": replicas - ready,
        "conditions": [condition("Available", done), progress],
    }
    return set_status(config, status)


def _outcome(config: Object) -> str:
    template = dig(config, "spec", "template")
    images = " ".join(str(value) for path, value in leaves(template) if path[-1:] == ("image",))
    return simulated(config) or simulated(template) or failure_of(images) or Outcome.RUNNING
