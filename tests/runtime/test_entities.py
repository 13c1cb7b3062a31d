"""Edge rules, host tokenizers and sentence boundaries, on logits that the tests construct."""

import numpy as np
import pytest
import spacy
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from uner.data.docbin import make_doc
from uner.data.sentence import Sentence
from uner.runtime.calibration import PlattScaler
from uner.runtime.entities import Predictions, register_extensions, set_entities
from uner.runtime.paragraphs import extract_paragraphs, normalize_text
from uner.runtime.sentences import set_sentence_starts
from uner.runtime.tokenizer import Tokenizer

tokenize = Tokenizer(Vocab())


def annotate_doc(doc, name, label="ORG"):
    """Annotate `doc` as a model would that tags each word of `name` as one entity."""
    register_extensions()
    paragraphs, start = extract_paragraphs(doc), doc.text.index(name)
    offsets = [doc[index].idx for paragraph in paragraphs for index in paragraph.token_indices]
    tag_ids = [1 + (offset > start) if start <= offset < start + len(name) else 0 for offset in offsets]
    set_entities([doc], Predictions([paragraphs], 20 * np.eye(3)[tag_ids]), [label], PlattScaler(), 0)
    set_sentence_starts(doc, paragraphs)
    return doc


def get_names(doc):
    return [entity.text for entity in doc.ents]


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ("İzmir'", "İzmir"),
        ("İzmir’den", "İzmir"),
        ("Mehmet Öz'ün", "Mehmet Öz"),
        ("Berlin'e", "Berlin"),
        ("Koç A.Ş.'nin", "Koç A.Ş."),
        ("Last.f'nin", "Last.f"),
        ("YK:n", "YK"),
        ("H&M:lle", "H&M"),
        ("서울에서", "서울"),
        ("박씨는", "박"),
        ("오키나와의", "오키나와"),
        ("김 씨를", "김"),
        ("山田氏は", "山田"),
        ("山田さん", "山田"),
        ("山田・", "山田"),
        ("シカゴ駅からの", "シカゴ駅"),
        ("/ Lyon/", "Lyon"),
        ("Eva Lind eva@example.org", "Eva Lind"),
        *(
            (name, name)
            for name in ["O'Brien", "Côte d'Ivoire", "Hawai'i", "Xi'an", "EU:s", "Club 'Max'", "AC/DC", "이"]
        ),
        *((name, name) for name in ["카이로", "田中あやの", "木村ともや", "佐藤はやと", "ゆきの", "藤原氏"]),
    ],
)
def test_name_is_trimmed(predicted, expected):
    assert get_names(annotate_doc(tokenize(f"we saw {predicted} today"), predicted)) == [expected]


@pytest.mark.parametrize(("text", "name"), [("山田さんが", "山田さ"), ("山田氏に", "山田氏")])
def test_japanese_honorific_is_recognized_by_its_context(text, name):
    assert get_names(annotate_doc(tokenize(text), name)) == ["山田"]


@pytest.mark.parametrize(
    ("predicted", "next_word", "expected"),
    [
        ("京都・大阪-パリ", "で", ["京都", "大阪", "パリ"]),
        ("ジョン・スミス", "が", ["ジョン・スミス"]),
        ("让-保罗・萨特", "的", ["让-保罗・萨特"]),
    ],
)
def test_separator_beside_kanji_splits_a_name_only_in_japanese(predicted, next_word, expected):
    assert get_names(annotate_doc(tokenize(predicted + next_word), predicted)) == expected


@pytest.mark.parametrize(
    ("word", "inside_logit", "label", "expected"),
    [
        ("카이로", -1, "LOC", "카이로"),
        ("파리로", -3, "LOC", "파리"),
        ("파리로", -1, "CITY", "파리"),
        ("말라가", 2, "LOC", "말라가"),
        ("파리가", 0.5, "LOC", "파리"),
        ("파리를", 9, "LOC", "파리"),
    ],
)
def test_logits_decide_whether_a_syllable_is_a_particle(word, inside_logit, label, expected):
    register_extensions()
    doc, logits = tokenize(word), np.array([[0, 20, 0], [0, -20, inside_logit]])
    set_entities([doc], Predictions([extract_paragraphs(doc)], logits), [label], PlattScaler(), 0)
    assert get_names(doc) == [expected]


def test_email_address_is_an_entity_only_with_a_custom_label():
    address = "eva@example.org"
    assert get_names(annotate_doc(tokenize(address), address, "PER")) == []
    assert get_names(annotate_doc(tokenize(address), address, "EMAIL")) == [address]


def test_gold_token_keeps_its_suffix():
    assert get_names(annotate_doc(Doc(Vocab(), words=["YK:n", "kokous"]), "YK:n")) == ["YK:n"]


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("at Acme Ltd.", "Acme Ltd", "Acme Ltd."),
        ("at Acme Ltd.\n\nNext", "Acme Ltd", "Acme Ltd."),
        ("at Acme Ltd. today", "Acme Ltd.", "Acme Ltd."),
        ("at Acme Ltd .", "Acme Ltd", "Acme Ltd"),
        ("at Acme Ltd", "Acme Ltd", "Acme Ltd"),
        ("at Acme.", "Acme", "Acme"),
    ],
)
def test_abbreviation_keeps_its_period(text, name, expected):
    assert get_names(annotate_doc(tokenize(text), name)) == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Eva\r\n> > Lind", "Eva Lind"),
        ("Eva</b>&nbsp;**Lind", "Eva Lind"),
        ("M&uuml;l\u00adler &amp; So\u0308hne", "Müller & Söhne"),
        ("北\n京", "北京"),
        ("<b>", ""),
    ],
)
def test_normalized_text(text, expected):
    assert normalize_text(text) == expected


def test_character_tokens_are_read_as_words():
    text = "我在New York见了Eva"
    doc = spacy.blank("zh")(text)
    assert [item.render_text() for item in extract_paragraphs(doc)] == [
        item.render_text() for item in extract_paragraphs(tokenize(text))
    ]
    assert get_names(annotate_doc(doc, "New York")) == ["New York"]


def test_preset_entity_inside_a_word_of_character_tokens_is_retained():
    doc = spacy.blank("zh")("在Oslo")
    doc.ents = [Span(doc, 2, 4, "PART")]
    assert get_names(annotate_doc(doc, "Oslo")) == ["sl"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, name) for name in ["Mary J. Blige", "St. Gallen", "Av. de Roma", "Dagbladet.no"]),
        ("Lyon. Graz", "Lyon."),
        ("USA. Graz", "USA."),
    ],
)
def test_entity_crosses_sentencizer_boundary_only_after_abbreviation(name, expected):
    doc = spacy.blank("xx").add_pipe("sentencizer")(tokenize(f"we saw {name} today"))
    sentences = [sentence.text for sentence in doc.sents]
    assert get_names(annotate_doc(doc, name))[0] == expected
    assert [sentence.text for sentence in doc.sents] == sentences


def test_entity_crosses_no_gold_boundary():
    sentences = [Sentence(("Plan", "B."), (True, False), ()), Sentence(("Eva",), (False,), ())]
    assert get_names(annotate_doc(make_doc(Vocab(), sentences, annotated=False), "B. Eva"))[0] == "B."


@pytest.mark.parametrize(
    "sentences",
    [
        ["Yahoo! Mail is down.", "Why?!", '"It is."', "Dr. Lind sees example.com and 3.5."],
        ["Yahoo! Mail。", "他说：“好。”", "「是」"],
        ["Yahoo! Mail\n\n", "# Title\n", "**Bold** text.\n\n", "<p>End.</p>"],
        ["Yahoo! Mail\n", "* Acme (UK)\n", "* Lyon.\n", "Graz\t", "Oslo"],
    ],
)
def test_sentences(sentences):
    separator = " " if sentences[0].endswith(".") else ""
    doc = annotate_doc(tokenize(separator.join(sentences)), "Yahoo! Mail")
    assert [sentence.text for sentence in doc.sents] == sentences
    assert doc.ents[0].sent.text == sentences[0]
