import gzip
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

TEXTS = ["we met Angela Merkel", "", 'in Paris, "today"\r\nwith Siemens']
MENTIONS = [["Angela Merkel"], [], ["Paris", "Siemens"]]
UNQUOTED_TEXTS = ['"we met Siemens', "in Paris", 'a 12"', '"then" we met', '"today"']


def get_mentions(rows):
    return [[entity["text"] for entity in row["entities"]] for row in rows]


def get_texts(rows):
    return [row["text"] for row in rows]


def test_literal_arguments(get_rows):
    assert get_rows("in Paris") == [
        {
            "text": "in Paris",
            "entities": [{"start": 3, "end": 8, "label": "LOC", "text": "Paris", "score": pytest.approx(1, abs=0.2)}],
        }
    ]
    assert get_texts(get_rows("we " * 200, "Paris", "--text", "a.txt")) == ["we " * 200, "Paris", "a.txt"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["nwes", "-o", "new.jsonl"],
        ["nwes", "-o", "old.jsonl"],
        ["my nwes", "-o", "old.jsonl"],
        ["news.txt", "my nwes"],
        ["nwes.txt"],
        ["nwes.jsonl.gz"],
        ["nwes/*"],
    ],
)
def test_mistyped_path_is_refused(run_tag, tmp_path, arguments):
    files = {"news.txt": "in Paris", "old.jsonl": "old"}
    for name, content in files.items():
        Path(name).write_text(content)
    with pytest.raises(SystemExit, match=r"nwes.* does not exist.*--text"):
        run_tag(*arguments)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_stdin_has_one_record_per_line(get_rows, monkeypatch):
    Path("piped").write_text("in Paris\r\n\nwith Siemens")
    with Path("piped").open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        actual = [(row["source"], row["line"], row["text"]) for row in get_rows()]
    assert actual == [("stdin", 1, "in Paris"), ("stdin", 2, ""), ("stdin", 3, "with Siemens")]


def test_directory_order_and_paragraph_split(get_rows):
    Path("in/.git").mkdir(parents=True)
    text = "in Paris\r\n\r\nwith\r\nSiemens\r\n"
    for name, content in {"b.txt": f"\ufeff{text}", "a.md": TEXTS[0], ".git/c.txt": "x", "d.png": "x"}.items():
        Path("in", name).write_bytes(content.encode())
    Path("in/c.csv.gz").write_bytes(gzip.compress(b"id,text\n1,Paris\n"))
    assert get_texts(get_rows("in")) == [TEXTS[0], text, "Paris"]
    actual = [(row["line"], row["text"]) for row in get_rows("in/b.txt", "--split", "paragraph")]
    assert actual == [(1, "in Paris"), (3, "with\r\nSiemens")]


def test_unreadable_directory_entries_are_reported(run_tag, monkeypatch, capsys):
    Path("in/locked").mkdir(parents=True)
    Path("in/a.txt").write_text("in Paris")
    Path("in/link.txt").symlink_to("missing.txt")
    with pytest.raises(SystemExit, match="Errors in the input: 1"):
        run_tag("in")
    assert "link.txt:1: the file cannot be read" in capsys.readouterr().err

    def deny_locked_directory(path, scandir=os.scandir):  # file modes do not restrict root
        if "locked" in str(path):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", deny_locked_directory)
    with pytest.raises(SystemExit, match=r"Permission denied.*locked"):
        run_tag("in")


@pytest.mark.parametrize(
    ("delimiter", "preamble"),
    [(",", ""), (", ", ""), (";", "Sales, by region;\r\n;\r\n"), ("\t", "Sales\r\n\r\n"), ("~", "sep=~\r\n")],
)
def test_spreadsheet_csv(get_rows, delimiter, preamble):
    cells = [[f"00{index}", '"' + text.replace('"', '""') + '"'] for index, text in enumerate(TEXTS)]
    content = preamble + "\r\n".join(map(delimiter.join, [["id", "Body "], *cells, ["", ""]]))
    Path("a.csv").write_bytes(content.encode("utf-8-sig"))
    rows = get_rows("a.csv", "--text-field", "body")
    assert [(row["id"], row["body"]) for row in rows] == list(zip(["000", "001", "002"], TEXTS, strict=True))
    assert get_mentions(rows) == MENTIONS


def test_data_row_is_not_used_as_header(get_error_lines):
    Path("a.csv").write_text("body,kind\nin Paris,text\nwith Siemens,mail\n")
    assert "--text-field" in get_error_lines("a.csv")[1]


@pytest.mark.parametrize("row_count", [3, 5])
def test_unquoted_tsv_keeps_quotation_marks(get_rows, row_count):
    Path("a.tsv").write_text("id\ttext\n" + "".join(f"1\t{text}\n" for text in UNQUOTED_TEXTS[:row_count]))
    assert get_texts(get_rows("a.tsv")) == UNQUOTED_TEXTS[:row_count]


def test_ambiguous_tsv_requires_quoting_option(get_rows, get_error_lines):
    Path("a.tsv").write_text('text\n"in Paris\na 12"\n')
    assert "--quoting" in get_error_lines("a.tsv")[2]
    assert get_texts(get_rows("a.tsv", "--quoting", "none")) == ['"in Paris', 'a 12"']
    assert get_texts(get_rows("a.tsv", "--quoting", "csv")) == ["in Paris\na 12"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", 'text\n""\n\n \nParis\n', ["", "", " ", "Paris"]),
        ("a.csv", "id,text\n1,\n2,Paris\n", ["", "Paris"]),
        ("a.jsonl", '{"text": null}\n{"text": ""}\n{"text": "Paris"}', [None, "", "Paris"]),
        ("a.json", '[\n {"text": null},\n {"text": "Paris"}\n]', [None, "Paris"]),
    ],
)
def test_empty_and_null_texts_keep_their_rows(get_rows, name, content, expected):
    Path(name).write_text(content)
    rows = get_rows(name)
    assert get_texts(rows) == expected
    assert not any(get_mentions(rows[:-1]))


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf16_requires_encoding_option(get_rows, get_error_lines, name, encoding):
    content = {"a.txt": "in Paris", "a.csv": "id\ttext\r\n1\tin Paris\r\n", "a.jsonl": '{"text": "in Paris"}\n'}[name]
    Path(name).write_bytes(content.encode(encoding))
    (message,) = get_error_lines(name).values()
    assert "--encoding" in message
    assert get_texts(get_rows(name, "--encoding", encoding)) == ["in Paris"]


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_binary_file_gets_one_error(get_error_lines, name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("sheet.xml", "Paris\n" * 9)
    (message,) = get_error_lines(name).values()
    assert "xlsx" in message


@pytest.mark.parametrize(
    ("name", "invalid_lines"),
    [
        ("a.csv", [b'2,"open', b"3,a,b", b"4,\xff"]),
        ("a.jsonl", [b"{oops", b"[1]", b"{}", b'{"text":5}', b'{"text":"\xff"}', b'{"text":"\\ud800"}']),
        ("a.jsonl", [b'{"text":"a","entities":1}', b'{"text":"' + b"a" * 1_000_001 + b'"}']),
        ("a.jsonl", [b'{"text":"a","x":' + b"[" * depth + b"]" * depth + b"}" for depth in (2_000, 200_000)]),
    ],
    ids=["csv", "jsonl", "limits", "nesting"],
)
def test_invalid_record_is_reported_and_skipped(get_error_lines, read_jsonl, name, invalid_lines):
    first, last = b'\n{"text":"Paris"}', b'{"text":"Siemens"}'
    if name == "a.csv":
        first, last = b"id,text\n1,Paris", b'5,"Siemens"'
    Path(name).write_bytes(b"\n".join([first, *invalid_lines, last]))
    assert sorted(get_error_lines(name, "-o", "out.jsonl")) == list(range(3, 3 + len(invalid_lines)))
    assert get_texts(read_jsonl("out.jsonl")) == ["Paris", "Siemens"]


def test_json_array_is_read(get_rows):
    Path("a.json").write_text('[\n {"text": "in Paris"},\n {"text": "met Siemens"}\n]')
    assert get_texts(get_rows("a.json")) == ["in Paris", "met Siemens"]


def test_cli_import_loads_no_heavy_module():
    modules = subprocess.check_output([sys.executable, "-c", "import sys, uner.cli; print(*sys.modules)"], text=True)
    assert not {"spacy", "torch", "numpy", "pyarrow", "ray"} & set(modules.split())
