"""Makes an app of a draft. A child has no more rights, and is no bolder, than its parent."""

import re
from dataclasses import replace

from reconciler.expand import kinds
from reconciler.expand.recipe import Draft, Limit, Sealed
from reconciler.model.digests import digest
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key
from reconciler.settings.schema import App, Lineage

_LABEL = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")


def child_name(root: App, key: Key) -> str:
    """The parent in between is no part of it, so a definition can move and keep its record."""
    readable = "-".join(re.findall(r"[a-z0-9]+", key.name.lower()))[:40].strip("-") or "app"
    return f"{readable}-{kinds.APPS[key.group_kind]}-{digest([root.name, key[1:]], 3)}"


def ancestors_of(app: App) -> tuple[str, ...]:
    return app.lineage.ancestors if app.lineage else ()


def limits_on(key: Key, parent: App) -> list[Limit]:
    """Those of the parent that also bind this definition of it."""
    above = parent.lineage.recipe.limits if parent.lineage else ()
    return [limit for limit in above if limit.trusted_namespace != key.namespace]


def child_of(parent: App, root: App, key: Key, draft: Draft) -> App:
    own = draft.app
    if own.namespace and not _LABEL.fullmatch(own.namespace):
        raise ReconcilerError("the target namespace is not a valid name")
    # What holds back a parent's changes must hold back those to its children's definitions.
    suspended = draft.suspended or bool(parent.lineage and parent.lineage.suspended)
    lineage = Lineage(
        (*ancestors_of(parent), parent.name),
        str(key),
        Sealed(draft.recipe, draft.secrets, (*limits_on(key, parent), *draft.limits)),
        suspended=suspended,
        health=draft.health,
    )
    timeout_given = root.wait_timeout != App.wait_timeout
    return replace(
        own,
        name=child_name(root, key),
        lineage=lineage,
        expand=root.expand,
        namespace=own.namespace or root.namespace,
        record_namespace=root.record_namespace,
        service_account=_account(parent, own),
        sops_age_key_file=own.sops_age_key_file or root.sops_age_key_file,
        adopt=root.adopt,
        approval="manual" if "manual" in (own.approval, parent.approval) else "automatic",
        windows=tuple(dict.fromkeys((*parent.windows, *own.windows))),
        self_heal=own.self_heal and root.self_heal,
        prune=own.prune and root.prune,
        wait=own.wait and root.wait,
        wait_timeout=root.wait_timeout if timeout_given else own.wait_timeout,
        wait_sleep=root.wait_sleep,
        on_error=root.on_error,
        validate=root.validate,
    )


def _account(parent: App, own: App) -> str | None:
    inherited = parent.service_account
    if inherited and own.service_account not in (None, inherited):
        raise ReconcilerError(
            f"names the service account {own.service_account}, and its parent acts as {inherited}",
            remedy="Name the parent's, or none.",
        )
    return own.service_account or inherited
