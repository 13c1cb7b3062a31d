import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest

from uner.data import textfile
from uner.data.textfile import TextFile, get_format_suffix

TEXT = "Привет\r\nfrom Århus\n"
LINES = [(1, "Привет\r\n"), (2, "from Århus\n")]
RECORDS = [{"text": "a" * 40}, {"text": "b" * 40}]


@pytest.fixture
def read_file(tmp_path):
    def read_file(content, encoding="utf-8", method=TextFile.read_all_lines):
        (tmp_path / "file").write_bytes(content)
        errors = []
        items = list(method(TextFile(tmp_path / "file", encoding, errors.append)))
        return items, [str(error).removeprefix(f"{tmp_path / 'file'}:") for error in errors]

    return read_file


def build_zip():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<a>\n</a>\n")
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_reads_plain_and_gzip(read_file, compress, encoding):
    assert read_file(compress(TEXT.encode(encoding)), encoding) == (LINES, [])


def test_truncated_gzip_is_one_error(read_file):
    lines, (error,) = read_file(gzip.compress(TEXT.encode())[:-6])
    assert lines[-1][1] is None and "gzip stream is corrupt" in error


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (build_zip(), "xlsx"),
        (gzip.compress(build_zip()), "xlsx"),
        (b"%PDF-1.7\nplain\n\xff\n", "PDF"),
        *((TEXT.encode(encoding), "--encoding") for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
    ],
)
def test_binary_or_utf16_file_is_one_error(read_file, content, expected):
    lines, (error,) = read_file(content)
    assert lines == [(1, None)] and expected in error


def test_late_nul_rejects_only_its_line(read_file):
    lines, (error,) = read_file(b"a" * 5000 + b"\nb\0\nc")
    assert lines[1:] == [(2, None), (3, "c")] and error.startswith("2: the text contains NUL")


@pytest.mark.parametrize("indent", [None, 2])
def test_json_array_is_read_at_any_line_length(read_file, monkeypatch, indent):
    monkeypatch.setattr(textfile, "MAX_LINE_CHARACTERS", 60)
    content = ("\n" + json.dumps([*RECORDS, 3], indent=indent)).encode("utf-8-sig")
    records, (error,) = read_file(content, method=TextFile.read_json_objects)
    assert records == list(enumerate(RECORDS, start=1)) and error.startswith("3: this is not a JSON object")


def test_invalid_json_array_is_one_error_with_its_line(read_file):
    records, (error,) = read_file(b'[\n{"a": 1},\n{"a" 2},\n{"a": 3}\n]', method=TextFile.read_json_objects)
    assert records == [] and error.startswith("3: this is not JSON")


def test_format_suffix_ignores_gz():
    assert [get_format_suffix(Path(name)) for name in ("a.JSONL.gz", "a.csv", "a.gz")] == [".jsonl", ".csv", ""]
