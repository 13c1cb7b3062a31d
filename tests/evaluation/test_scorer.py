import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqscore.scoring import score_label_sequences

from uner.evaluation.files import score_files

TAGS = st.sampled_from(["O", "O", "B-PER", "I-PER", "B-ORG", "I-ORG", "I-LOC"])


def write_corpus(path, sentences, words="abcdefgh"):
    rows = ["".join(f"{i + 1}\t{words[i]}\t{tag}\n" for i, tag in enumerate(tags)) for tags in sentences]
    path.write_text("\n".join(rows))
    return path


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=5))
def test_scores_match_seqscore(tmp_path_factory, pairs):
    directory = tmp_path_factory.getbasetemp()
    gold, predicted = ([[pair[side] for pair in sentence] for sentence in pairs] for side in (0, 1))
    report = score_files(write_corpus(directory / "gold", gold), write_corpus(directory / "predicted", predicted))
    reference, _ = score_label_sequences(predicted, gold, "BIO", repair="conlleval")
    for actual, expected in [
        (report["micro"], reference),
        *((report["per_tag"][k], v) for k, v in reference.type_scores.items()),
    ]:
        assert (actual["tp"], actual["fp"], actual["fn"]) == (expected.true_pos, expected.false_pos, expected.false_neg)
        assert [actual[name] or 0 for name in "prf"] == pytest.approx(
            [expected.precision, expected.recall, expected.f1]
        )


def test_label_spelling_follows_gold(tmp_path):
    (tmp_path / "gold.jsonl").write_text('{"text": "a b", "spans": [[0, 1, "Job title"]]}')
    report = score_files(tmp_path / "gold.jsonl", write_corpus(tmp_path / "predicted", [["B-JOB_TITLE", "O"]]))
    assert (report["micro"]["f"], report["per_tag"]["Job title"]["tp"]) == (1, 1)


def test_unused_label_has_no_score(uner, tmp_path):
    gold = write_corpus(tmp_path / "gold", [["B-PER", "I-PER", "B-LOC"]])
    predicted = write_corpus(tmp_path / "predicted", [["B-PER", "I-PER", "O"]])
    assert uner("score", gold, predicted, "--json") == {
        "micro": {"p": 1, "r": 0.5, "f": 2 / 3, "tp": 1, "fp": 0, "fn": 1},
        "per_tag": {
            "PER": {"p": 1, "r": 1, "f": 1, "tp": 1, "fp": 0, "fn": 0},
            "ORG": {"p": None, "r": None, "f": None, "tp": 0, "fp": 0, "fn": 0},
            "LOC": {"p": 0, "r": 0, "f": 0, "tp": 0, "fp": 0, "fn": 1},
        },
    }
    assert ["ORG", "-", "-", "-", "-", "0", "0", "0"] in [
        line.split() for line in uner("score", gold, predicted).splitlines()
    ]


@pytest.mark.parametrize(
    ("sentences", "words", "message"),
    [
        (["OO", "OO"], "aX", r"predicted:2: found 'X' where .*gold:2 has 'b'"),
        (["OO", "O"], "ab", r"predicted:4: found the sentence's end where .*gold:5 has 'b'"),
        (["OO"], "ab", r"predicted:2: the file ends here, but .*gold:4 continues"),
        (["OO", "OO", "O"], "ab", r"predicted:7: this sentence comes after the end"),
    ],
)
def test_misaligned_predictions_raise(uner, tmp_path, sentences, words, message):
    with pytest.raises(SystemExit, match=message):
        uner(
            "score",
            write_corpus(tmp_path / "gold", ["OO", "OO"]),
            write_corpus(tmp_path / "predicted", sentences, words),
        )
