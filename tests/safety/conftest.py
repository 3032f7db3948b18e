from tests.support.meddling import api, apps, proxy, records, webhook  # noqa: F401
