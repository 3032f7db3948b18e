"""The files that a document names. Their paths start at the folder of the document's own file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from reconciler.formats.lines import FieldLines
from reconciler.formats.text import decode
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import FieldPath, Manifest, Origin
from reconciler.render import checkout
from reconciler.render.encrypted.ciphertext import may_be_encrypted
from reconciler.render.files import render_text
from reconciler.render.interface import Rendered, Request


@dataclass(frozen=True)
class TextFile:
    name: str
    text: str = field(repr=False)
    encrypted: bool


def name_beside(document: Manifest, relative: str, request: Request) -> str:
    """From the root of the checkout, with links followed."""
    with _named_in(document):
        folder = (request.root / document.origin.file).parent
        return checkout.name_of(request.root, checkout.resolve(request.root, folder, relative))


def read_beside(document: Manifest, relative: str, request: Request) -> TextFile:
    name = name_beside(document, relative, request)
    with _named_in(document):
        data = checkout.read(request.root, request.root / name)
        text = decode(data, name)
        if not may_be_encrypted(text.encode()):
            return TextFile(name, text, encrypted=False)
        from reconciler.render.encrypted.documents import decrypt_whole

        return TextFile(name, decrypt_whole(text, name, request.app), encrypted=True)


def render_beside(document: Manifest, relative: str, request: Request) -> Rendered:
    name = name_beside(document, relative, request)
    with _named_in(document):
        if not name.lower().endswith(".j2"):
            return render_text(checkout.read(request.root, request.root / name), name, request.app)
        from reconciler.render.jinja.templates import render_templates

        return render_templates([request.root / name], request)


def written_at(document: Manifest, path: FieldPath, request: Request) -> tuple[Origin, str | None]:
    """A field's line and its text, if the document stands in its file as it was typed."""
    file, start = document.origin.file, document.origin.line
    if start and file.lower().endswith((".yaml", ".yml", ".json")):
        with suppress(ReconcilerError):
            text = decode(checkout.read(request.root, request.root / file), file)
            line = FieldLines(text, file).line(start, path)
            return Origin(file, line), "".join(text.split("\n")[line - 1 : line])
    return document.origin, None


@contextmanager
def _named_in(document: Manifest) -> Iterator[None]:
    """A file that is missing or forbidden is a fault of the document that names it."""
    try:
        yield
    except ReconcilerError as error:
        problems = (
            problem
            if problem.origin and problem.origin.line
            else replace(problem, message=str(replace(problem, remedy="")), origin=document.origin)
            for problem in error.problems
        )
        raise ReconcilerError.of(*problems) from None
