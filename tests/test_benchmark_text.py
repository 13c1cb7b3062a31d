"""The texts that scripts/benchmark_text.py builds, and the errors that it counts."""

import runpy
from pathlib import Path

import pytest

from uner.data.treebank import RawSentence
from uner.runtime.metrics import Entity

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "scripts/benchmark_text.py"))
PARAGRAPH = RawSentence("We met Eva Lind in 北京 and Graz", (Entity(7, 15, "PER"), Entity(19, 21, "LOC")))


def get_names(sentence):
    return [sentence.text[start:end] for start, end, _ in sentence.entities]


def test_wrapping_moves_entities_with_their_text():
    assert get_names(SCRIPT["wrap_paragraph"](PARAGRAPH, 10)) == ["Eva\nLind", "北\n京"]


@pytest.mark.parametrize("layout", SCRIPT["LAYOUTS"].values())
def test_table_contains_each_name(layout):
    assert list(map(get_names, SCRIPT["build_tables"]([PARAGRAPH], layout))) == [["Eva Lind", "北京"]]


@pytest.mark.parametrize(
    ("language", "text", "gold_end", "predicted_end", "expected"),
    [
        ("tr", "Ankara'ya", 6, 7, ["1 of 1"]),
        ("fi", "EU:n", 2, 2, ["0 of 1"]),
        ("ja", "ギリシャの", 4, 2, ["1 of 1"]),
        ("ko", "카이로는", 3, 2, ["1 of 1", "0 of 0"]),
        ("ko", "파리로", 2, 3, ["0 of 0", "1 of 1"]),
    ],
)
def test_edge_error_counts(language, text, gold_end, predicted_end, expected):
    texts, predictions = [RawSentence(text, (Entity(0, gold_end, "LOC"),))], [[Entity(0, predicted_end, "LOC")]]
    assert [line[:6] for line in SCRIPT["describe_edge_errors"](language, texts, predictions)] == expected
