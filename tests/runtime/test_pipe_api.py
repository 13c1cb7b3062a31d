"""The methods and attributes that spaCy defines for a trainable component."""

import numpy as np
import pytest
import spacy
from spacy.training import Example

TEXT = "we met Angela Merkel, in Paris."
WORDS = ["we", "met", "Angela", "Merkel", ",", "in", "Paris", "."]
TAGS = ["O", "O", "B-PER", "L-PER", "O", "O", "U-LOC", "O"]


def test_sentences_are_set(nlp):
    doc = nlp(f"{TEXT} we visited Siemens")
    assert [entity.sent.text for entity in doc.ents] == [TEXT, TEXT, "we visited Siemens"]
    assert [len(list(doc.sents)) for doc in nlp.pipe(["", " ", "we", "we met"])] == [0, 1, 1, 1]


def test_example_from_words_without_spaces(nlp):
    example = Example.from_dict(nlp.make_doc(TEXT), {"words": WORDS, "entities": TAGS})
    assert example.reference.text != TEXT
    assert nlp.evaluate([example])["ents_f"] == 1
    with pytest.raises(ValueError, match="different text"):
        nlp.evaluate([Example(nlp.make_doc("we met"), example.reference)])


@pytest.mark.parametrize(("window", "message"), [(513, "at most 512"), (10, "overlap must be")])
def test_impossible_window_is_refused_on_loading(model_directory, window, message):
    with pytest.raises(ValueError, match=message):
        spacy.load(model_directory, config={"components.ner.window": window})


def test_add_label_retains_predictions(trained_directory):
    nlp = spacy.load(trained_directory)
    ner = nlp.get_pipe("ner")
    assert [ner.add_label("DRUG"), ner.add_label("DRUG"), ner.add_label("PER")] == [1, 0, 0]
    assert ner.label_data == ["PER", "ORG", "LOC", "DRUG"]
    assert [(entity.text, entity.label_) for entity in nlp(TEXT).ents] == [("Angela Merkel", "PER"), ("Paris", "LOC")]
    assert nlp.update([Example.from_dict(nlp.make_doc("we met"), {"entities": [(3, 6, "DRUG")]})])["ner"] > 0


def test_add_label_before_initialization(tiny_encoder):
    nlp = spacy.blank("en")
    ner = nlp.add_pipe("uner_ner", config={"model": {"name": str(tiny_encoder), "layers": 1}})
    ner.add_label("DRUG")
    nlp.initialize(lambda: [Example.from_dict(nlp.make_doc("Eva"), {"entities": [(0, 3, "PER")]})])
    assert ner.labels == ("DRUG", "PER")
    assert ner.predict([nlp.make_doc("Eva")]).logits.shape == (1, 5)


def test_get_loss_equals_the_loss_of_update(trained_directory):
    nlp = spacy.load(trained_directory, config={"components.ner.model.precision": "fp32"})
    ner = nlp.get_pipe("ner")
    examples = [Example.from_dict(nlp.make_doc(TEXT), {"words": WORDS, "entities": ["O"] * 6 + [None, "O"]})]
    loss, gradient = ner.get_loss(examples, ner.predict([examples[0].predicted]))
    assert loss == pytest.approx(ner.update(examples)["ner"], rel=1e-3)
    assert gradient[2, 0] == pytest.approx(-1 / 6, abs=0.02)  # "Angela", of six annotated tokens
    np.testing.assert_array_equal(gradient[6], 0)
