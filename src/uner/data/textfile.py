"""Reads a plain or gzip text file line by line, and reports errors with their line numbers."""

import codecs
import gzip
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from io import TextIOWrapper
from itertools import chain, dropwhile
from pathlib import Path
from typing import Any

from uner.errors import LineError, UnerError

MAX_LINE_CHARACTERS = 10_000_000
STDIN = Path("-")
SURROGATE = re.compile("[\ud800-\udfff]")  # surrogateescape decodes an invalid byte to one of these
_HEADER_BYTES = 4096
_GZIP_SIGNATURE = b"\x1f\x8b"
_BINARY_SIGNATURES = {
    rb"PK\x03\x04": "a ZIP archive, such as xlsx, docx or ods",
    rb"\xd0\xcf\x11\xe0": "a Microsoft Office document, such as xls or doc",
    rb"%PDF-\d": "a PDF document",
    rb"PAR1\x15": "a Parquet file",
    rb"ARROW1\0|\xff\xff\xff\xff": "an Arrow file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"BZh\d1AY": "a bzip2 archive",
    rb"\xfd7zXZ": "an xz archive",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"(?s:.{257})ustar[\0 ]": "a tar archive",
}
_ENCODING_HINT = "Save it as UTF-8, or pass its --encoding, such as cp1252, utf-16 or utf-16-le"
# The start of an array of objects, or of one indented object.
_JSON_DOCUMENT = re.compile(r"\ufeff?\s*(?:\[\s*(?:[{\]]|$)|\{\s*$)")


def get_format_suffix(path: Path) -> str:
    """Return the lowercase suffix that identifies the format: ".jsonl" for "rows.JSONL.gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class TextFile:
    """Errors are passed to `error_handler`, or raised if it is None."""

    path: Path
    encoding: str = "utf-8"
    error_handler: Callable[[LineError], None] | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except LookupError as error:
            raise UnerError(f"--encoding {self.encoding!r} is not an encoding, such as cp1252 or utf-16.") from error

    @property
    def name(self) -> str:
        return "stdin" if self.path == STDIN else str(self.path)

    def report_error(self, line: int, cause: str, hint: str) -> None:
        error = LineError(self.name, line, cause, hint)
        if not self.error_handler:
            raise error
        self.error_handler(error)

    def read_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the line number and the text, with its line ending, of each readable line."""
        return ((line_number, line) for line_number, line in self.read_all_lines() if line is not None)

    def read_all_lines(self) -> Iterator[tuple[int, str | None]]:
        """Like `lines`, with None for each reported line. A binary or UTF-16 file yields only (1, None)."""
        return self._read_lines(allow_json_document=False)

    def read_json_objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each object of JSON Lines with its line number, or of a JSON array with its 1-based index."""
        for position, value in self._read_json_values():
            if isinstance(value, dict):
                yield position, value
            else:
                self.report_error(position, "this is not a JSON object", "Write each record as an object")

    def _read_json_values(self) -> Iterator[tuple[int, Any]]:
        lines = dropwhile(lambda item: item[1] and item[1].isspace(), self._read_lines(allow_json_document=True))
        first_line_number, first_line = next(lines, (1, None))
        if first_line and _JSON_DOCUMENT.match(first_line):
            texts = [first_line, *(line for _, line in lines)]
            if None not in texts:
                for _, document in self._parse_json([(first_line_number, "".join(filter(None, texts)))]):
                    yield from enumerate(document if isinstance(document, list) else [document], start=1)
        else:
            yield from self._parse_json(chain([(first_line_number, first_line)], lines))

    def _parse_json(self, texts: Iterable[tuple[int, str | None]]) -> Iterator[tuple[int, Any]]:
        for line_number, text in texts:
            if not text or text.isspace():
                continue
            try:
                value = json.loads(text.rstrip())
            except (ValueError, RecursionError) as error:
                cause = f"this is not JSON ({getattr(error, 'msg', error)})"
                hint = "Write one object per line, or one array of objects"
                self.report_error(line_number + getattr(error, "lineno", 1) - 1, cause, hint)
            else:
                yield line_number, value

    def _read_lines(self, *, allow_json_document: bool) -> Iterator[tuple[int, str | None]]:
        line_number, is_stdin = 0, self.path == STDIN
        with ExitStack() as stack:
            source = sys.stdin.fileno() if is_stdin else self.path
            stream: Any = stack.enter_context(open(source, "rb", closefd=not is_stdin))
            try:
                if stream.peek(len(_GZIP_SIGNATURE)).startswith(_GZIP_SIGNATURE):
                    stream = stack.enter_context(gzip.open(stream))
                header = self._decode_header(stream.peek(_HEADER_BYTES)[:_HEADER_BYTES])
                if header is None:
                    yield 1, None
                    return
                # A JSON array is often one line of any length.
                limit = -1 if allow_json_document and _JSON_DOCUMENT.match(header) else MAX_LINE_CHARACTERS
                file = stack.enter_context(TextIOWrapper(stream, self.encoding, "surrogateescape", newline=""))
                while line := file.readline(limit):
                    line_number += 1
                    if len(line) == limit and line[-1] not in "\r\n":
                        self.report_error(
                            line_number, f"the line exceeds the limit of {limit:,} characters", "Split it"
                        )
                        while line and line[-1] not in "\r\n":
                            line = file.readline(limit)
                        yield line_number, None
                    elif "\0" in line or (not line.isascii() and SURROGATE.search(line)):
                        self._report_invalid_text(line_number, line)
                        yield line_number, None
                    else:
                        yield line_number, line.removeprefix("\ufeff") if line_number == 1 else line
            except UnicodeError:
                self._report_invalid_text(line_number + 1)
                yield line_number + 1, None
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                self.report_error(line_number + 1, f"the gzip stream is corrupt ({error})", "Compress the file again")
                yield line_number + 1, None

    def _decode_header(self, header: bytes) -> str | None:
        """Return None, after reporting one error, if the first bytes are not text in `encoding`."""
        for signature, description in _BINARY_SIGNATURES.items():
            if re.match(signature, header):
                self.report_error(1, f"the file is {description}", "Export or extract its text first")
                return None
        text = header.decode(self.encoding, "replace")
        if "\0" in text:
            self._report_invalid_text(1, text)
            return None
        return text

    def _report_invalid_text(self, line_number: int, text: str = "") -> None:
        cause = f"contains NUL characters when read as {self.encoding}" if "\0" in text else ""
        self.report_error(line_number, f"the text {cause or f'is not valid {self.encoding}'}", _ENCODING_HINT)
