import json
from pathlib import Path

import pytest
from spacy.tokens import DocBin
from spacy.vocab import Vocab

from uner.data.reader import read_annotated
from uner.inference import stream
from uner.inference.records import InputRecord


@pytest.mark.parametrize("suffix", ["iob2", "spacy", "jsonl"])
def test_output_reads_back_as_annotations(run_tag, suffix):
    run_tag("we met Angela Merkel. In\tParis\n\n<a\nid=1>today", "--text", " ", "-o", f"out.{suffix}")
    sentences = [sentence for sentence in read_annotated(Path(f"out.{suffix}")) if sentence.text.strip()]
    start, end, label = sentences[0].entities[0]
    assert (" ".join(sentences[0].words[start:end]).split(), label) == (["Angela", "Merkel"], "PER")
    assert len(sentences) == (4 if suffix == "iob2" else 1)


def test_docbin_stores_scores_and_fields(run_tag, write_jsonl):
    write_jsonl("a.jsonl", [{"text": "in Paris", "id": 4}])
    run_tag("a.jsonl", "-o", "out.spacy")
    (doc,) = DocBin().from_disk("out.spacy").get_docs(Vocab())
    assert (doc.text, json.loads(doc.user_data["fields"])) == ("in Paris", {"id": 4})
    assert [token.ent_iob_ for token in doc] == ["O", "B"]
    assert doc.ents[0]._.score > 0.5


def test_html_and_terminal_output_are_escaped(run_tag):
    Path("<img>.txt").write_text("<script>alert(1)</script> \x1b[2J in Paris")
    page = run_tag("<img>.txt", "--format", "html")
    assert "&lt;" in page and "<script" not in page and "<img" not in page
    terminal_output = run_tag("<img>.txt", "--format", "terminal")
    assert "\x1b[2J" not in terminal_output and "\x1b[32m\x1b[1m[Paris LOC]" in terminal_output


def test_inputs_and_unrelated_directories_are_not_replaced(run_tag, write_jsonl, read_jsonl):
    Path("in").mkdir()
    write_jsonl("in/a.jsonl", [{"text": "Paris"}])
    Path("link.jsonl").symlink_to("in/a.jsonl")
    for arguments in ("in -o in/a.jsonl", "in/a.jsonl -o link.jsonl", "in -o in --part-size=1"):
        with pytest.raises(SystemExit, match="would overwrite the input"):
            run_tag(*arguments.split())
    with pytest.raises(SystemExit, match="not a directory of parts"):
        run_tag("--text", "Paris", "-o", "in", "--part-size=1")
    assert read_jsonl("in/a.jsonl") == [{"text": "Paris"}]


@pytest.mark.parametrize("rows", [[], [{"body": "Paris"}]])
def test_input_without_valid_records_keeps_previous_output(run_tag, write_jsonl, rows):
    write_jsonl("a.jsonl", rows)
    Path("out.jsonl").write_text("old")
    with pytest.raises(SystemExit, match="nothing was written"):
        run_tag("a.jsonl", "-o", "out.jsonl")
    assert {path.name: path.read_text() for path in Path().glob("*out*")} == {"out.jsonl": "old"}


def test_output_keeps_its_mode_and_symlink(run_tag, read_jsonl):
    Path("private.jsonl").touch(0o600)
    Path("link.jsonl").symlink_to("private.jsonl")
    run_tag("--text", "Paris", "-o", "link.jsonl")
    assert Path("link.jsonl").is_symlink()
    assert (read_jsonl("private.jsonl")[0]["text"], Path("private.jsonl").stat().st_mode & 0o777) == ("Paris", 0o600)


def test_parts(run_tag, read_jsonl):
    run_tag("--text=a", "--text=b", "--text=c", "-o", "out", "--part-size=2")
    actual = {path.name: [row["text"] for row in read_jsonl(path)] for path in Path("out").iterdir()}
    assert actual == {"part-000000.jsonl": ["a", "b"], "part-000001.jsonl": ["c"]}


def test_prediction_is_lazy_and_frees_strings(nlp, monkeypatch):
    monkeypatch.setattr(stream, "load_pipeline", lambda model: nlp)
    records = (InputRecord("", index, f"streamed{index}", {}) for index in range(100))
    batches = stream.predict_locally(stream.batch_records(records, 2), "model")
    assert [record.text for record in next(batches)[0]] == ["streamed0", "streamed1"]
    assert next(records).text == "streamed2"
    assert sum(len(batch) for batch, _ in batches) == 97
    assert "streamed50" not in nlp.vocab.strings
