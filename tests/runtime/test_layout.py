"""Line breaks and cell gaps in the encoder's input."""

import textwrap

import pytest
from spacy.vocab import Vocab

from uner.runtime.paragraphs import extract_paragraphs
from uner.runtime.tokenizer import Tokenizer

tokenize = Tokenizer(Vocab())
PROSE = (
    "The board of the Northern Harbour Authority met Ingrid Solberg and Tomas Novak in New York last week, and "
    "afterwards told the Financial Times that the talks with Blue River Shipping would continue in the spring"
)


def get_segments(text):
    """Split the encoder's words wherever an entity cannot continue."""
    words = [
        "|" * (is_boundary or not index) + word
        for paragraph in extract_paragraphs(tokenize(text))
        for index, (word, is_boundary) in enumerate(zip(paragraph.words, paragraph.boundary_mask, strict=True))
    ]
    return [segment.strip() for segment in " ".join(words).split("|")[1:]]


@pytest.mark.parametrize("width", [50, 60, 67, 72, 80, 120])
@pytest.mark.parametrize("indent", ["", "    ", "> > "])
def test_wrapped_prose_equals_unwrapped(width, indent):
    (paragraph,) = extract_paragraphs(tokenize(textwrap.indent(textwrap.fill(PROSE, width), indent)))
    assert paragraph.render_text()[0] == PROSE
    assert not any(paragraph.boundary_mask[1:])


@pytest.mark.parametrize("text", ["then  Eva  Lind  went to  New  York", "Eva  Lind", "Yes.  Eva  Lind.  Why?"])
def test_double_spaces_in_prose_are_not_cell_gaps(text):
    assert len(get_segments(text)) == 1


def test_narrow_column_is_prose():
    assert (
        len(
            get_segments(
                "The minister travelled to New\nYork on Monday and she later\nmet the mayor, who had a\nlot to say"
            )
        )
        == 1
    )


@pytest.mark.parametrize(
    "text",
    [
        "Eva Lind\nRui Costa\nLyon\nGraz",
        "Eva Lind\r\nRui Costa\r\nLyon\r\nGraz\r\n",
        "Eva Lind<br>Rui Costa<br>\nLyon<br/>Graz",
        "Eva Lind\tRui Costa\nLyon\tGraz",
        "Eva Lind   Rui Costa  Lyon   Graz",
        "Eva Lind  Rui Costa  Lyon  Graz",
        "* Eva Lind\n* Rui Costa\n  * Lyon\n* Graz",
        "<li>Eva Lind<li>Rui Costa</li><td>Lyon</td><td>Graz",
        '<a href="a">Eva Lind</a> <a href="b">Rui Costa</a>\t[Lyon](c) [Graz](d)',
        '<span>Eva</span> <span>Lind</span><span id="a">Rui Costa</span><span>Lyon</span><span>Graz</span>',
        "| Eva Lind | Rui Costa |\n|Lyon|Graz|",
        '<a href="https://example.org/people/a/very/long/path/to/a/page">Eva Lind</a>\nRui Costa\nLyon\nGraz',
    ],
)
def test_cells_are_separated(text):
    assert get_segments(text) == ["Eva Lind", "Rui Costa", "Lyon", "Graz"]


def test_email_has_both_kinds_of_line_break():
    text = f"Hello Eva\n{textwrap.fill(PROSE, 72)}\n\nRui Costa\nDepartment of Marine Engineering\nUniversity of Porto"
    assert get_segments(text) == [
        "Hello Eva",
        PROSE.replace(",", " ,"),
        "Rui Costa",
        "Department of Marine Engineering",
        "University of Porto",
    ]


@pytest.mark.parametrize("text", [f"{PROSE}\n{PROSE}", f"- {PROSE[:60]}\n- {PROSE[:60]}", f"{PROSE[:60]}\nTo: Eva"])
def test_long_line_ends_if_unwrapped_or_before_an_item(text):
    assert len(get_segments(text)) == 2


def test_spaces_after_a_sentence_are_not_a_cell_gap():
    assert get_segments("We left.   Eva  Lind stayed") == ["We left . Eva Lind stayed"]
