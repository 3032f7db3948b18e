"""What the shared watches hand to one app's pass."""

import asyncio

from reconciler.daemon.watches import Watches
from reconciler.health.judge import Judge
from reconciler.kube.client import Client
from reconciler.kube.discovery import LEASES, SECRETS
from reconciler.model.options import APP_LABEL
from reconciler.settings.schema import Cluster, Config
from tests.support.estate import new_namespace


def test_a_pass_is_given_its_own_objects_of_one_kind(sandbox):
    api = new_namespace(sandbox)
    mine, other, here = api.namespace, f"{api.namespace}-other", frozenset({api.namespace})
    for plural, name, app in (
        ("secrets", "a", mine),
        ("secrets", "b", other),
        ("leases", "c", mine),
    ):
        api.create(plural, {"metadata": {"name": name, "labels": {APP_LABEL: app}}})

    async def main():
        client = await Client.connect(Cluster(kubeconfig=sandbox.kubeconfig))
        watches = Watches(client, Judge(Config().health), lambda *_: None)

        async def names(resource, app):
            return {key.name for key in await watches.fresh(resource, here, [app])}

        try:
            assert (await names(SECRETS, mine), await names(LEASES, mine)) == ({"a"}, {"c"})
            api.patch("secrets/a", {"metadata": {"labels": {APP_LABEL: other}}})
            api.delete("secrets/b")
            async with asyncio.timeout(60):
                while await names(SECRETS, other) != {"a"}:
                    await asyncio.sleep(0.05)
            assert await names(SECRETS, mine) == set()
        finally:
            await watches.keep_only(set())
            await client.close()

    asyncio.run(main())
