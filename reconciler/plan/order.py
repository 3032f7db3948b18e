"""The order of writes. Prunes run in reverse."""

import sys
from enum import IntEnum
from typing import NamedTuple

from reconciler.kube.discovery import is_built_in
from reconciler.model.objects import Key


class Phase(IntEnum):
    FOUNDATION = 0
    PRE_HOOKS = 1
    MAIN = 2
    # The wave's wait comes here.
    POST_HOOKS = 3
    REMOVAL = 4


class Rank(NamedTuple):
    """Steps of one rank run side by side."""

    wave: int
    phase: Phase
    stage: int


BEFORE_ALL = Rank(-sys.maxsize, Phase.FOUNDATION, 0)

# Stages are ten apart, so that a step can be put just before one.
_WORKLOADS, _CUSTOM, _INTERCEPTORS, LAST_STAGE = 40, 50, 70, 80
# For hooks that run within a wave: after its objects are written, before they are waited for.
HOOK_STAGE = LAST_STAGE + 5
_STAGES = {
    0: "CustomResourceDefinition Namespace",
    10: "ServiceAccount Role ClusterRole PriorityClass RuntimeClass StorageClass IngressClass "
    "CSIDriver ResourceQuota LimitRange SecurityContextConstraints",
    20: "RoleBinding ClusterRoleBinding ConfigMap Secret PersistentVolume PersistentVolumeClaim "
    "NetworkPolicy ImageStream",
    _WORKLOADS: "DeploymentConfig",
    _INTERCEPTORS - 10: "ValidatingAdmissionPolicy MutatingAdmissionPolicy",
    _INTERCEPTORS: "ValidatingWebhookConfiguration MutatingWebhookConfiguration APIService "
    "ValidatingAdmissionPolicyBinding MutatingAdmissionPolicyBinding",
}
_STAGE_OF = {kind: stage for stage, kinds in _STAGES.items() for kind in kinds.split()}


def stage_of(key: Key) -> int:
    if is_built_in(key.group):
        return _STAGE_OF.get(key.kind, _WORKLOADS)
    return _STAGE_OF.get(key.kind, _CUSTOM) if key.group.endswith(".openshift.io") else _CUSTOM


def rank_of(key: Key, wave: int) -> Rank:
    stage = stage_of(key)
    return Rank(wave, Phase.MAIN if stage else Phase.FOUNDATION, stage)


def intercepts_requests(key: Key) -> bool:
    return stage_of(key) == _INTERCEPTORS
