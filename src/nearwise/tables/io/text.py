"""Bytes as blocks of whole lines."""

import codecs
import io
from collections.abc import Iterator
from typing import IO

from nearwise.tables.io.limits import LONGEST_LINE, InputError
from nearwise.tables.io.table import Table

BLOCK_BYTES = 4_000_000
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def text_blocks(table: Table, file: IO[bytes], encoding: str | None) -> Iterator[str]:
    """Blocks in which every line, the last too, ends in a line feed."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    rest = ""
    for count, (piece, is_last) in enumerate(_decoded(table, file, encoding)):
        text = rest + newlines.decode(piece if count else piece.removeprefix("\ufeff"), is_last)
        if is_last and text and not text.endswith("\n"):
            text += "\n"
        end = text.rfind("\n") + 1
        if end:
            yield text[:end]
        rest = text[end:]
        if len(rest) > LONGEST_LINE:
            raise InputError(
                f"{table.name} has a line of over {LONGEST_LINE:,} characters: it is not a table."
            )


def _decoded(table: Table, file: IO[bytes], encoding: str | None) -> Iterator[tuple[str, bool]]:
    """Each piece of the text, and whether it is the last."""
    decoder, is_last = None, False
    try:
        while not is_last:
            chunk = file.read(BLOCK_BYTES)
            is_last = len(chunk) < BLOCK_BYTES
            if encoding is None and chunk.isascii() and b"\0" not in chunk:
                yield chunk.decode(), is_last  # ASCII does not tell encodings apart, so the choice can wait
                continue
            if encoding is None:
                chunk += file.read(4)  # the chunk's only telling character may be cut short
                encoding = _detect(table, chunk)
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(chunk, is_last), is_last
    except UnicodeError as error:
        raise InputError(
            f"{table.name} is not all {encoding} text ({getattr(error, 'reason', error)}). "
            "Name its encoding, as in --encoding shift_jis, or save it as UTF-8."
        ) from None


def _detect(table: Table, chunk: bytes) -> str:
    import chardet

    # Among all the encodings there are, a few accents fit many. --encoding reaches the others.
    encoding = chardet.detect(chunk, max_bytes=len(chunk), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{table.name} is not a table: it is neither text, nor Parquet, nor a workbook.")
    if not encoding.lower().startswith("utf"):
        table.notes.append(f"Read the text as {encoding}; --encoding names another.")
    return encoding
