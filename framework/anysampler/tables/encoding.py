"""A text file's bytes as UTF-8."""

import re

from anysampler.core.errors import InputError

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{4}|(?:[\x81-\x9f][\x40-\xfc]){3}")


def as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The text, and a note if its encoding was a guess."""
    notes = []
    if encoding is None and (not data.isascii() or b"\0" in data):
        encoding = _detected(data)
        if encoding == "cp1252":
            notes.append("Read it as Windows-1252; if its labels look wrong, set `encoding`.")
    if encoding:
        try:
            data = data.decode(encoding).removeprefix("\ufeff").encode()
        except (ValueError, LookupError) as error:
            raise InputError(f"cannot be read with encoding = {encoding!r}: {error}.") from None
    if b"\0" in data:
        raise InputError("this is not a text table. Save it as CSV, TSV, .xlsx or .rds.")
    return data, notes


def _detected(data: bytes) -> str:
    """Given a free choice, a detector takes a short Western file for Chinese, so it gets a short list."""
    from charset_normalizer import from_bytes

    candidates = _WIDE if b"\0" in data else ["utf_8", "cp1252"]
    matches = from_bytes(data, cp_isolation=candidates, threshold=1e9, preemptive_behaviour=False)
    found = [match.encoding for match in matches]
    if "utf_8" in found:
        return "utf_8"
    if not found or (found[0] == "cp1252" and _NOT_WESTERN.search(data)):
        raise InputError(
            'this is not text in Unicode or Windows-1252. Save it as "CSV UTF-8", '
            'or name its encoding under [data], such as encoding = "cp1251".'
        )
    return found[0]
