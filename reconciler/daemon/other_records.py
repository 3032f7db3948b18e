"""The records of apps that this daemon does not run: left out by --app, retired, or someone else's.

Their pods are in the inventory too, and only their records say which values are secret.
"""

from collections.abc import Callable, Collection

from reconciler.kube.client import Client
from reconciler.kube.discovery import SECRETS
from reconciler.kube.mirror import Mirror
from reconciler.kube.reads import Scope
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Obj
from reconciler.model.tasks import each
from reconciler.record.store import RECORD_LABEL, Store


class OtherRecords:
    """Those of one record namespace. A record is read again only when it has changed."""

    def __init__(self, client: Client, namespace: str, changed: Callable[[], None]) -> None:
        self._client = client
        self._namespace = namespace
        scope = Scope(SECRETS, namespace, RECORD_LABEL, metadata_only=True)
        self._mirror = Mirror(client, scope, app_and_version, lambda *_: changed())
        self._started = False
        self._stores: dict[str, Store] = {}

    async def stores(self, own: Collection[str]) -> list[Store]:
        if not self._started:
            await self._mirror.start()
            self._started = True
        versions: dict[str, dict[str, str]] = {}
        for key, (app, version) in self._mirror.items.items():
            if app not in own:
                versions.setdefault(app, {})[key.name] = version
        self._stores = {
            app: self._stores.get(app) or Store(self._client, self._namespace, app)
            for app in sorted(versions)
        }
        stores = list(self._stores.values())
        await each([store for store in stores if store.versions != versions[store.app]], _load)
        return stores

    async def close(self) -> None:
        await self._mirror.stop()


async def _load(store: Store) -> None:
    try:
        await store.load()
    except ReconcilerError as error:  # It must not keep the other records from being read.
        store.fault = error
    else:
        store.fault = None


def app_and_version(secret: Obj) -> tuple[str, str]:
    metadata = secret["metadata"]
    return metadata["labels"][RECORD_LABEL], metadata["resourceVersion"]
