"""The API server's refusals, translated so that no caller looks at an HTTP response."""

from dataclasses import dataclass

import orjson

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig


class UnreachableError(ReconcilerError):
    """No whole answer came. A write may or may not have happened."""


@dataclass(frozen=True, slots=True)
class Cause:
    field: str
    message: str


class ApiError(ReconcilerError):
    """An answer other than success. Its text may quote secret values."""

    def __init__(self, code: int, body: bytes) -> None:
        try:
            status = orjson.loads(body)
        except orjson.JSONDecodeError:
            status = None
        self.code = code
        self.from_server = dig(status, "kind") == "Status"
        self.reason: str = dig(status, "reason") or ""
        self.subject: str = dig(status, "details", "name") or ""
        self.message: str = dig(status, "message") or f"the server answered HTTP {code}"
        self.causes = tuple(
            Cause(cause.get("field", ""), cause.get("message", ""))
            for cause in dig(status, "details", "causes") or ()
        )
        remedy = "Check the cluster's credentials." if code == 401 else ""
        super().__init__(self.message, remedy=remedy)

    @property
    def missing(self) -> bool:
        """The server says that a named object does not exist. Any other 404 proves nothing."""
        return self.code == 404 and bool(self.subject)

    @property
    def forbidden(self) -> bool:
        return self.code == 403

    @property
    def lacks_permission(self) -> bool:
        """Refused by RBAC for who we are, as opposed to by admission for what we sent."""
        return self.forbidden and " cannot " in self.message and "in API group" in self.message

    @property
    def conflict(self) -> bool:
        return self.code == 409

    @property
    def webhook_down(self) -> bool:
        return self.code >= 500 and any(
            words in self.message for words in ("failed calling webhook", "conversion webhook")
        )

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed in a moment."""
        if self.code != 500:
            return self.code in (429, 502, 503, 504)
        # A bad apply body comes back as a 500 with no reason, and so do etcd's hiccups.
        bad_input = self.from_server and not self.reason and "etcd" not in self.message
        return not bad_input and not self.webhook_down
