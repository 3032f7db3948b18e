"""SOPS files, decrypted by the real `sops` with an age key."""

import json
import os
import re
from pathlib import Path
from typing import Any

from reconciler.formats.yaml_reader import Document, read_documents
from reconciler.formats.yaml_writer import dump
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin
from reconciler.render import programs
from reconciler.settings.schema import App

_BLOCK = re.compile(r"^sops:.*\n(?:[ \t].*\n|\r?\n)*", re.MULTILINE)
_KEPT = re.compile(r"age|lastmodified|mac\w*|version|shamir_threshold|(?:un)?encrypted_\w+")
# In a dotenv file the same section is flattened, one line to a value.
_KEPT_LINE = re.compile(
    rf"sops_(?:key_groups__list_\d+__map_)?(?:age__list_\d+__map_[a-z]+|{_KEPT.pattern})="
)
_KEY_VARIABLES = ("SOPS_AGE_KEY", "SOPS_AGE_KEY_FILE")


def is_sops(value: Any) -> bool:
    return (
        isinstance(value, dict) and isinstance(value.get("sops"), dict) and "mac" in value["sops"]
    )


def decrypt(text: str, file: str, app: App) -> bytes:
    origin = Origin(file)
    documents = read_documents(text, file)
    form = "json" if text.lstrip().startswith("{") else "yaml"
    return _run(_age_only(text, documents, form, origin), form, app, origin)


def is_dotenv(text: str) -> bool:
    return bool(re.search(r"^sops_mac=ENC\[", text, re.MULTILINE))


def decrypt_dotenv(text: str, file: str, app: App) -> bytes:
    """Without the file's other key sources, as for the other formats."""
    lines = re.split(r"\r?\n", text)
    kept = [line for line in lines if not line.startswith("sops_") or _KEPT_LINE.match(line)]
    if not any(re.match(r"sops_\w*age__list_", line) for line in kept):
        raise _not_for_age(Origin(file))
    return _run("\n".join(kept), "dotenv", app, Origin(file))


def _not_for_age(origin: Origin) -> ReconcilerError:
    remedy = "Add an age recipient with `sops updatekeys`."
    return ReconcilerError("encrypted with SOPS, but not for an age key", origin, remedy=remedy)


def _run(text: str, form: str, app: App, origin: Origin) -> bytes:
    args = ["decrypt", "--input-type", form, "--output-type", form, "/dev/stdin"]
    try:
        return programs.run("sops", args, stdin=text.encode(), env=_key(app, origin), origin=origin)
    except programs.ProgramFailed as failure:
        raise ReconcilerError(_reason(failure.stderr), origin) from None


def _key(app: App, origin: Origin) -> dict[str, str]:
    given = {name: os.environ[name] for name in _KEY_VARIABLES if os.environ.get(name)}
    if app.sops_age_key_file:
        given = {"SOPS_AGE_KEY_FILE": str(app.sops_age_key_file)}
    if not given:
        remedy = f"Set the app's sops_age_key_file, or {' or '.join(_KEY_VARIABLES)}."
        raise ReconcilerError("encrypted with SOPS, and there is no key", origin, remedy=remedy)
    if path := given.get("SOPS_AGE_KEY_FILE"):
        if not os.access(path, os.R_OK):
            raise ReconcilerError(f"cannot read the age key file {path}", origin)
        given["SOPS_AGE_KEY_FILE"] = str(Path(path).absolute())
    return given


def _age_only(text: str, documents: list[Document], form: str, origin: Origin) -> str:
    """The file without its other key sources: sops would call any server that the repo names."""
    if not all(is_sops(document.value) for document in documents):
        remedy = "Encrypt the whole file, or move the other documents out of it."
        raise ReconcilerError("only some documents are encrypted with SOPS", origin, remedy=remedy)
    metadata = _age_sources(documents[0].value["sops"])
    if not metadata.get("age") and not any(metadata.get("key_groups", ())):
        raise _not_for_age(origin)
    if form == "json":
        text = json.dumps(documents[0].value | {"sops": metadata})
    else:
        text = _BLOCK.sub(lambda _: dump({"sops": metadata}), text + "\n")
    seen = [
        value
        for document in read_documents(text, origin.file)
        for key, value in document.value.items()
        if key.casefold() == "sops"
    ]
    if seen != [metadata] * len(documents):
        raise ReconcilerError("the `sops` section is not laid out as sops writes it", origin)
    return text


def _age_sources(metadata: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in metadata.items() if _KEPT.fullmatch(key)}
    if isinstance(groups := metadata.get("key_groups"), list):
        kept["key_groups"] = [_age_sources(group) for group in groups if isinstance(group, dict)]
    return kept


def _reason(stderr: str) -> str:
    """In our words, since those of sops can quote the file or the key."""
    if "data key" in stderr:
        return "sops cannot decrypt it: the age key is not one of its recipients"
    if "MAC mismatch" in stderr:
        return "sops cannot decrypt it: it was changed after encryption; edit it with `sops edit`"
    return "sops cannot decrypt it: it is damaged; `sops decrypt` shows the details"
