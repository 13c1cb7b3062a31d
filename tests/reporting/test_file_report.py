import json
import re

import pytest

import uner as library


def test_errors_are_aligned_across_tokenizations(uner, tmp_path):
    gold, predicted, output = tmp_path / "<b>.iob2", tmp_path / "predicted.jsonl", tmp_path / "report.html"
    gold.write_text("a-b O\nAspirin B-DRUG\nin O\nRhein-Main B-LOC\n")
    predicted.write_text(json.dumps({"text": "a-b Aspirin in Rhein-Main", "label": [[4, 11, "DRUG"], [15, 20, "LOC"]]}))
    uner("report", gold, predicted, "-o", output)
    page = output.read_text(encoding="utf-8")
    (error,) = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    assert (error["kind"], error["line"]) == ("wrong boundary", 4)
    assert ["Rhein-Main", "LOC"] in error["gold"]
    assert error["predicted"] == [["a-b Aspirin in", ""], [" ", ""], ["Rhein", "LOC"], ["-Main", ""]]
    assert '<option value="DRUG">' in page
    assert "<b>" not in page
    assert library.score_files(str(gold), str(predicted))["micro"]["f"] == 0.5
    with pytest.raises(library.UnerError, match="would overwrite"):
        library.write_file_report(gold, predicted, gold)
