"""The cluster as a limited app's charts see it, so that none copies what is out of its reach."""

from collections.abc import Mapping
from dataclasses import dataclass

from reconciler.expand.recipe import Limit
from reconciler.model.objects import Key, Obj
from reconciler.render.interface import ClusterView


@dataclass(frozen=True)
class LimitedView:
    """What is out of reach does not exist, which is what Argo CD answers to every lookup."""

    whole: ClusterView
    limits: tuple[Limit, ...]

    def get(self, api_version: str, kind: str, namespace: str, name: str) -> Obj | None:
        group = api_version.rpartition("/")[0]
        if (group, kind) in self.cluster_kinds():
            namespace = ""
        elif not namespace:
            return None
        if not all(limit.may_read(Key(group, kind, namespace, name)) for limit in self.limits):
            return None
        return self.whole.get(api_version, kind, namespace, name)

    def names(self, api_version: str, kind: str, namespace: str) -> list[str]:
        return []

    def kubeconfig(self) -> Obj:
        return {}

    def version(self) -> str:
        return self.whole.version()

    def api_versions(self) -> list[str]:
        return self.whole.api_versions()

    def cluster_kinds(self) -> set[tuple[str, str]]:
        return self.whole.cluster_kinds()

    def generated(self) -> Mapping[str, str]:
        return self.whole.generated()
