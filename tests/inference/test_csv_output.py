import csv
import io
from pathlib import Path

import pytest

import uner as library


def test_each_entity_is_a_row(run_tag, write_jsonl):
    rows = [{"id": 1, "text": "we met"}, {"id": -2, "text": "met Siemens in Paris", "tags": ["a"], "record": 5}]
    write_jsonl("in.jsonl", rows)
    run_tag("in.jsonl", "-o", "out.csv")
    content = Path("out.csv").read_text(encoding="utf-8")
    assert content == "\ufeff" + run_tag("in.jsonl", "--format=csv")
    first, second = csv.DictReader(io.StringIO(content[1:]))
    assert (first["entity_text"], 0 < float(second.pop("entity_score")) <= 1) == ("Siemens", True)
    assert second == {
        **{"record": "in.jsonl:2", "entity_text": "Paris", "entity_label": "LOC", "entity_start": "15"},
        **{"entity_end": "20", "id": "-2", "other_fields": '{"tags": ["a"], "record": 5}'},
    }


def test_no_cell_is_a_formula(run_tag, write_jsonl):
    cells = {
        "=1+1": "'=1+1",
        " @a": "' @a",
        "\t+a": "\t'+a",
        "a;-b": "a;'-b",
        "＝a": "'＝a",
        "-1.5": "-1.5",
        "a=b": "a=b",
    }
    write_jsonl("=in.jsonl", [{"text": "in Paris", "=name": cell} for cell in cells])
    rows = list(csv.DictReader(io.StringIO(run_tag("=in.jsonl", "--format=csv"))))
    assert [row["'=name"] for row in rows] == list(cells.values())
    assert rows[0]["record"] == "'=in.jsonl:1"


def test_threshold_omits_lower_scores(get_rows):
    text = "--text=met Siemens in Paris"
    low, high = sorted(get_rows(text)[0]["entities"], key=lambda entity: entity["score"])
    assert get_rows(text, f"--threshold={(low['score'] + high['score']) / 2}")[0]["entities"] == [high]


def test_api_accepts_strings_and_directories(model_directory, read_jsonl):
    Path("texts").mkdir()
    Path("texts/a.txt").write_text("in Paris")
    assert library.tag_inputs([Path("texts"), "met Siemens"], "out.jsonl", model_directory).record_count == 2
    assert [row["entities"][0]["text"] for row in read_jsonl("out.jsonl")] == ["Paris", "Siemens"]
    library.tag_inputs(["met Siemens"], "out.csv", model_directory)
    assert Path("out.csv").read_text(encoding="utf-8-sig").startswith('"record","entity_text",')
    with pytest.raises(library.UnerError, match="suffixes"):
        library.tag_inputs(["met Siemens"], "out.xlsx", model_directory)
    for options in ({"threshold": 80}, {"output_format": "xlsx"}):
        with pytest.raises(library.UnerError, match="must be"):
            library.TaggingOptions(**options)
