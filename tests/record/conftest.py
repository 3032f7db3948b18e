from tests.support.meddling import api, proxy  # noqa: F401
