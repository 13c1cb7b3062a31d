from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc
from spacy.vocab import Vocab

from uner.runtime.paragraphs import extract_paragraphs
from uner.runtime.tokenizer import Tokenizer, find_token_offsets

tokenize = Tokenizer(Vocab())
EDGE_CASE_STRINGS = [
    *"aZé\u0301北กี '’.*_#>[]()&;\n\r\t\u00a0\u200b\u200d\ufe0f\x00😀1",
    "<b>",
    "</p>",
    "&uuml;",
    "&nbsp;",
    "](x)",
    "한국은",
    "ジョン",
    "<!--",
    "-->",
]


def render_paragraphs(doc):
    return [
        paragraph.render_text()[0] for paragraph in extract_paragraphs(tokenize(doc) if isinstance(doc, str) else doc)
    ]


@given(st.one_of(st.text(), st.lists(st.sampled_from(EDGE_CASE_STRINGS)).map("".join)))
def test_text_is_preserved_and_offsets_match_words(text):
    doc = tokenize(text)
    assert doc.text == text
    tokens = []
    for paragraph in extract_paragraphs(doc):
        rendered, starts = paragraph.render_text()
        for word, start in zip(paragraph.words, starts, strict=True):
            assert word
            assert rendered[start:].startswith((word, word.lower()))
        tokens += paragraph.token_indices
    assert tokens == sorted(set(tokens))
    assert all(doc[index].text == doc[index].text.strip() for index in tokens)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Obama's U.S. trip, 3.14", "Obama|'s|U.S.|trip|,|3.14"),
        ("在北京的IBM", "在|北|京|的|IBM"),
        ("ที่ไทย हिन्दी", "ที่|ไ|ท|ย|हिन्दी"),
        ("\u200bJose\u0301\u200b Mer\u00adkel", "\u200b|Jose\u0301|\u200b|Mer\u00adkel"),
        ('<a href="x y">M&uuml;ller</a>', '<a href="x y">|M&uuml;ller|</a>'),
        ("see https://a.org/b_c, or a.b@c.org.", "see|https://a.org/b_c|,|or|a.b@c.org|."),
        ("ギリシャとジョン・スミス氏", "ギリシャ|と|ジョン|・|スミス|氏"),
        ("서울에서 박씨는 NATO와 서울로 갔다", "서울|에서|박|씨|는|NATO|와|서울|로|갔다"),
        ("오키나와의 카이로는 씨와 M은", "오키나|와|의|카이|로|는|씨|와|M|은"),
        ("하와이 상하이 국가", "하와이|상하이|국가"),
        ("박지은 박지은은 서울은", "박지은|박지은|은|서울|은"),
        ('ארה"ב ב"הארץ"', 'ארה"ב|ב|"|הארץ|"'),
    ],
)
def test_tokens(text, tokens):
    assert [token.text for token in tokenize(text)] == tokens.split("|")


@pytest.mark.parametrize(
    ("text", "paragraphs"),
    [
        ("One.\r\n \r\nTwo\r\nlines.", ["One", "Two, lines"]),
        ("# Title\nBody [link](http://a/b_(c))", ["Title", "Body link"]),
        ("<td>A</td><TD>B<br>C<br><br>D</td><tr><th>E", ["A, B, C", "D", "E"]),
        ("<ul>\n <li>A</li>\n <li>B</li>\n</ul><link>", ["A, B", "<link>"]),
        ("> quoted\n> lines\n>\n> more", ["quoted, lines", "more"]),
        ("* Paris\n* *London*", ["Paris, London"]),
        ("<Maria Silva> a < b", ["<Maria Silva> a < b"]),
        ("AT&amp;T&nbsp;snake_case _x_", ["AT&T snake_case x"]),
        ("北" * 30 + "\n京，大 学。", ["北" * 30 + "京，大 学"]),
        ("ANGELA MERKEL IN PARIS", ["angela merkel in paris"]),
        ("ギリシャと日本の国境", ["ギリシャと日本の国境"]),
        ('<!doctype html><SCRIPT src="a">if (a<b) "Oslo"</SCRIPT>A<style>\n.b {}\n</style>B', ["A", "B"]),
        ("A <!-- Oslo\n\nRome --> B", ["A B"]),
        ('<meta name="Oslo"><img alt="a > b" async src=Rome><x-card data-id=1>A</x-card>', ["A"]),
        ("The <script> tag and <!-- Oslo", ["The <script> tag and <!-- Oslo"]),
        ("NATO, EU", ["NATO, EU"]),
        ("他在NBA和CBA以及FIBA和NCAA都打过很多年的比赛", ["他在NBA和CBA以及FIBA和NCAA都打过很多年的比赛"]),
    ],
)
def test_encoder_input(text, paragraphs):
    assert render_paragraphs(text) == paragraphs


def test_segmented_words_are_spaced():
    assert render_paragraphs(Doc(Vocab(), words=["我", "在", "北京", "，", "好"], spaces=[False] * 5)) == [
        "我 在 北京，好"
    ]


def test_subword_gold_tokens_are_spaced():
    words = ["w", "rabi", ",", "l'", "algerie", "08", "mlayne"]
    assert render_paragraphs(Doc(Vocab(), words=words, spaces=[False, False, True, False, True, False, False])) == [
        "w rabi, l'algerie 08 mlayne"
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<b>Par</b>is", "Paris"),
        ("<span>Par</span><span>is</span>", "Paris"),
        ("Gö&uuml;ler2", "Göüler2"),
        ("在Paris的3人", "在Paris的3人"),
        ("Ann's", "Ann's"),
    ],
)
def test_raw_text_gains_no_space(text, expected):
    assert render_paragraphs(text) == [expected]


@given(
    st.lists(st.sampled_from([*EDGE_CASE_STRINGS, *"ab  `~!<|", "   ", "# ", "x" * 70, "1\u20e3"]), max_size=6).map(
        "".join
    )
)
def test_plain_text_shortcut_equals_full_cleanup(text):
    actual = extract_paragraphs(tokenize(text))
    with patch("uner.runtime.paragraphs.is_plain_text", return_value=False):
        assert actual == extract_paragraphs(tokenize(text))


@given(st.lists(st.sampled_from(EDGE_CASE_STRINGS)).map("".join))
def test_token_offsets_equal_those_of_the_doc(text):
    expected = [(token.idx, token.idx + len(token)) for token in tokenize(text) if token.text.strip()]
    assert list(zip(*find_token_offsets(text), strict=True)) == expected
