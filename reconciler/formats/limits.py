"""How much input is too much. Each limit is far above real use and bounds time and memory."""

MIB = 1024 * 1024

MAX_FILE_BYTES = 64 * MIB
# The deepest published CRDs nest about 40 levels. Recursive Python code fails near 300.
MAX_DEPTH = 128
MAX_OBJECTS = 100_000
# Keys, scalars and brackets. A List of 50,000 ordinary objects has about four million.
MAX_DOCUMENT_PARTS = 10_000_000
# What aliases may add, roughly as bytes of JSON: to a file, and to a document for each own byte.
MAX_ALIAS_BYTES = 32 * MIB
MAX_ALIAS_RATIO = 200

TOO_LARGE = f"larger than the limit of {MAX_FILE_BYTES // MIB} MiB"
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
TOO_MANY_PARTS = f"more than the limit of {MAX_DOCUMENT_PARTS:,} keys and values; split it"
TOO_MANY = f"more than the limit of {MAX_OBJECTS:,} objects"


def surely_too_many_parts(text: str) -> bool:
    """Spots dense brackets and commas, which cost far more memory than text, without parsing."""
    return len(text) > MAX_DOCUMENT_PARTS and sum(map(text.count, ",[]{}")) > MAX_DOCUMENT_PARTS
