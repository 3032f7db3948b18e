"""A storage provisioner for every class. The real controller binds the volumes that it makes."""

from collections.abc import Iterable

from reconciler.model.fields import dig
from reconciler.sandbox.node.writes import Object, Write, delete, reference, simulated

_DRIVER = "sandbox.reconciler.dev"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


def claims_of(pod: Object) -> list[str]:
    volumes = pod["spec"].get("volumes", [])
    names = (dig(volume, "persistentVolumeClaim", "claimName") for volume in volumes)
    return [name for name in names if name]


def react_to_claim(claim: Object, classes: Iterable[Object], pods: Iterable[Object]) -> list[Write]:
    spec, metadata = claim["spec"], claim["metadata"]
    class_name = spec.get("storageClassName")
    wants_existing_volume = class_name == "" or "volumeName" in spec or "selector" in spec
    if wants_existing_volume or "deletionTimestamp" in metadata or simulated(claim) == "pending":
        return []
    storage_class = next((one for one in classes if one["metadata"]["name"] == class_name), {})
    if storage_class.get("volumeBindingMode") == "WaitForFirstConsumer" and not any(
        pod["metadata"]["namespace"] == metadata["namespace"] and metadata["name"] in claims_of(pod)
        for pod in pods
    ):
        return []
    volume = {
        "metadata": {"name": f"pvc-{metadata['uid']}", "annotations": {_PROVISIONED_BY: _DRIVER}},
        "spec": {
            "claimRef": reference(claim),
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": class_name,
            "persistentVolumeReclaimPolicy": storage_class.get("reclaimPolicy", "Delete"),
            "csi": {"driver": _DRIVER, "volumeHandle": metadata["uid"]},
        },
    }
    return [Write("POST", "/api/v1/persistentvolumes", volume)]


def react_to_volume(volume: Object) -> list[Write]:
    reclaim = (
        dig(volume, "metadata", "annotations", _PROVISIONED_BY) == _DRIVER
        and dig(volume, "status", "phase") == "Released"
        and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        and "deletionTimestamp" not in volume["metadata"]
    )
    return [delete(volume)] if reclaim else []
