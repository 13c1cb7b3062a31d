"""Entities in raw text with markup, unusual whitespace and extreme lengths."""

import gc
import re
import tracemalloc
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

TEMPLATE = "we met {} in {} today"


def get_entities(doc):
    return [(entity.text, entity.label_) for entity in doc.ents]


@pytest.mark.parametrize(
    ("text", "name"),
    [("我住在北京了", "北京"), ("東京に行く", "東京"), ("ไปกรุงเทพไป", "กรุงเทพ"), ("我去" * 15 + "北\n京了", "北\n京")],
)
def test_entity_in_unspaced_script(nlp, text, name):
    assert get_entities(nlp("我" + text)) == [(name, "LOC")]


@pytest.mark.parametrize(
    "markup",
    [
        "{}",
        "**{}**",
        "_{}_",
        "`{}`",
        "[{}](https://a.org/Paris)",
        '<a title="Paris">{}</a>',
        "<b><i>{}</i></b>",
        "😀{}👨\u200d👩\u200d👧",
        "{} ❤\ufe0f",
        "\u200b{}\u200e",
        "\ufeff{}",
    ],
)
@pytest.mark.parametrize("space", [" ", "\u00a0", "  ", "&nbsp;"])
@pytest.mark.parametrize(("form", "period"), [("NFC", "."), ("NFD", "")])
def test_markup_changes_no_entity_offset_or_score(nlp, markup, space, form, period):
    names = [unicodedata.normalize(form, name).replace(" ", space) for name in ("José Martí", "São Paulo")]
    text = TEMPLATE.replace(" ", space).format(*map(markup.format, names)) + period
    doc, plain = nlp(text), nlp(TEMPLATE.format("José Martí", "São Paulo") + ".")
    assert doc.text == text
    assert [(entity.start_char, entity.end_char, entity.label_) for entity in doc.ents] == [
        (text.index(name), text.index(name) + len(name), label)
        for name, label in zip(names, ["PER", "LOC"], strict=True)
    ]
    assert [entity._.score for entity in doc.ents] == [entity._.score for entity in plain.ents]


@given(
    st.lists(
        st.sampled_from(["Angela", "Merkel", "São", "Paulo", " ", "\n", "\r\n", "\t", "\u200b", "*", "<pad>", "</s>"])
    )
)
def test_entity_has_no_outer_whitespace_or_blank_line(nlp, parts):
    for entity in nlp("".join(parts)).ents:
        assert entity.text == entity.text.strip().strip("\u200b")
        assert not re.search(r"\n\s*\n", entity.text)


@pytest.mark.parametrize("between", ["\n\n", "\n", "\t", " 😀 ", "</td><td>"])
def test_entity_ends_at_boundary(nlp, between):
    assert get_entities(nlp(f"we met Angela{between}Merkel"))[0] == ("Angela", "PER")


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\n  ", "\n> ", "<br>"])
def test_wrapped_name_is_one_entity(nlp, line_break):
    (entity,) = nlp("we met and then " * 4 + f"<b>Angela</b>{line_break}Merkel today").ents
    assert (entity.text, entity._.normalized_text) == (f"Angela</b>{line_break}Merkel", "Angela Merkel")


def test_entity_at_any_window_position(nlp):
    texts = ["we " * before + "Angela Merkel " + "we " * (300 - before) for before in range(1, 300)]
    assert [get_entities(doc) for doc in nlp.pipe(texts)] == [[("Angela Merkel", "PER")]] * 299


def test_entity_after_long_token(nlp):
    assert get_entities(nlp("x" * 5000 + " in Paris")) == [("Paris", "LOC")]


def test_long_text_is_not_truncated(nlp):
    assert (
        get_entities(nlp("we met Angela Merkel in Paris. " * 2000))
        == [("Angela Merkel", "PER"), ("Paris", "LOC")] * 2000
    )


def test_text_over_max_length_is_refused(nlp):
    with pytest.raises(ValueError, match="1000001 exceeds maximum of 1000000"):
        nlp("a" * 1_000_001)


def test_calls_retain_no_memory(nlp):
    def call_pipeline(call_count):
        for index in range(call_count):
            with nlp.memory_zone():
                nlp(f"we met word{index} in Paris")

    call_pipeline(50)
    string_count = len(nlp.vocab.strings)
    tracemalloc.start()
    call_pipeline(500)
    gc.collect()
    retained_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(nlp.vocab.strings) == string_count
    assert retained_bytes < 200_000
