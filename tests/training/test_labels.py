import pytest

from uner.data.sentence import Sentence
from uner.errors import UnerError
from uner.runtime.metrics import Entity
from uner.training.labels import merge_entities, resolve_labels, warn_about_label_conflicts
from uner.training.rehearsal import exclude_mentions, read_general_text


def make_sentence(text, *entities):
    words = tuple(text.split())
    return Sentence(words, (True,) * (len(words) - 1) + (False,), tuple(Entity(*entity) for entity in entities))


def test_predictions_never_override_gold_entities():
    text = "Ann took Bayer Aspirin to Rome for Pfizer"
    gold = make_sentence(text, (2, 4, "DRUG"))
    predicted = make_sentence(text, (0, 1, "PER"), (1, 3, "PER"), (5, 6, "LOC"), (7, 8, "ORG"))
    (merged,) = merge_entities([gold], [predicted], {"PER", "LOC"})
    assert merged.entities == ((0, 1, "PER"), (2, 4, "DRUG"), (5, 6, "LOC"))


@pytest.mark.parametrize("requested", [[], ["PER", "DURG"], ["PER", ""], "PER"])
def test_invalid_labels_are_refused(requested):
    with pytest.raises(UnerError, match=r"--labels must list .* \(DRUG, PER\)"):
        resolve_labels(requested, {"PER", "DRUG"})


@pytest.mark.parametrize(
    ("gold_entities", "expected"),
    [
        ([[(0, 1, "PERSON")]] * 12, ["If PERSON replaces PER, omit PER from --labels."]),
        ([[(0, 1, "PER")]] + [[]] * 11, ["Annotate PER in every sentence or in none."]),
        ([[(0, 1, "PER")]] * 12, []),
        ([[(2, 3, "DRUG")]] * 12, []),
    ],
)
def test_label_conflict_warnings(caplog, gold_entities, expected):
    gold = [make_sentence("Ann took aspirin", *entities) for entities in gold_entities]
    warn_about_label_conflicts(gold, [make_sentence("Ann took aspirin", (0, 1, "PER"))] * 12, {"PER"})
    assert [message.rpartition(". ")[2] for message in caplog.messages] == expected


def test_general_sentences_with_new_mentions_are_excluded():
    gold = [
        make_sentence("Ann likes red bull", (0, 1, "PER"), (2, 4, "PRODUCT")),
        make_sentence("北 京", (0, 2, "PRODUCT")),
    ]
    general = [make_sentence(text) for text in ("Ann saw a red car", "we met Red Bull", "在 北京", "red bulls")]
    assert exclude_mentions(general, gold, {"PRODUCT"}) == [general[0], general[3]]


def test_held_out_general_text_is_disjoint_and_covers_every_language():
    train, held_out = (read_general_text(held_out=held_out) for held_out in (False, True))
    assert {sentence.text for sentence in train}.isdisjoint(sentence.text for sentence in held_out)
    assert (
        {sentence.document for sentence in train} == {sentence.document for sentence in held_out} >= {"en", "zh-hant"}
    )
    assert not any(" " in sentence.text for sentence in train if sentence.document == "zh-hant")
