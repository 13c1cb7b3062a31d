from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uner.data.docbin import read_docbin, write_docbin
from uner.data.iob2 import write_iob2
from uner.data.reader import read_annotated
from uner.data.sentence import Sentence
from uner.errors import UnerError

CLEAN = """# newdoc id =first
# sent_id = 1
# text = Ada Lovelace, #1 in 10 000.
1\tAda\tB-PER\t-\t-
2\tLovelace\tI-PER\t-\t-
3\t,\tO\t-\t-
4\t#1\tO\t-\t-
5\tin\tO\t-\t-
6\t10 000\tO\t-\t-
7\t.\tO\t-\t-

# text = Oslo
1\tOslo\tB-LOC\t-\t-

"""


def read_text(tmp_path, content):
    path = tmp_path / "file.iob2"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_annotated(path)


def get_comparable_fields(sentences):
    return [(sentence.words, sentence.spaces, sentence.entities, sentence.document) for sentence in sentences]


def test_words_spacing_entities_and_line_numbers(tmp_path):
    first, second = read_text(tmp_path, CLEAN)
    assert first.words == ("Ada", "Lovelace", ",", "#1", "in", "10 000", ".")
    assert first.text == "Ada Lovelace, #1 in 10 000."
    assert (first.entities, first.id, first.document, first.line) == (((0, 2, "PER"),), "1", "first", 4)
    assert (second.entities, second.document, second.line) == (((0, 1, "LOC"),), "first", 13)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n\n" + CLEAN.replace("\n\n", "\n\n \n\n"),
        CLEAN.replace("\n\n", "\n\t\t\t\t\n").replace("= Oslo", "= Oslo\t\t\t\t"),
        CLEAN.replace("\t-\t-", ""),
        CLEAN.replace("B-PER", " b-per "),
        CLEAN.replace("\n\n#", "\n#"),
    ],
)
def test_file_variants_are_equal(tmp_path, content):
    assert get_comparable_fields(read_text(tmp_path, content)) == get_comparable_fields(read_text(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("tags", "entities"),
    [
        ("B-OTH I-OTH -", []),
        ("O I-PER I-PER", [(1, 3, "PER")]),
        ("B-PER I-ORG B-ORG", [(0, 1, "PER"), (1, 2, "ORG"), (2, 3, "ORG")]),
        ("B-LOC B-OTH I-LOC", [(0, 1, "LOC"), (2, 3, "LOC")]),
        ("B-MISC I-MISC", [(0, 2, "MISC")]),
    ],
)
def test_tags(tmp_path, tags, entities):
    rows = "".join(f"{index}\tword\t{tag}\t-\t-\n" for index, tag in enumerate(tags.split(), start=1))
    assert list(read_text(tmp_path, rows)[0].entities) == entities


@pytest.mark.parametrize(
    "content",
    [
        "Nokia B-OTH\n",
        "1\tNokia\tB-OTH\n",
        "1\tNokia\tB-OTH\t-\t-\n2\taspirin\tB-DRUG\t-\t-\n",
        "1\tNokia\tB-OTH\t-\tmodel:custom\n",
        "# keep_oth = true\n1\tNokia\tB-OTH\t-\t-\n",
    ],
)
def test_oth_is_kept_outside_uner_corpora(tmp_path, content):
    assert read_text(tmp_path, content)[0].entities[0] == (0, 1, "OTH")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("I-PER", "PER"), r"file.iob2:5: 'PER' is not a tag\. Write O"),
        (CLEAN.replace("3\t,\tO\t-\t-", "3 , O"), r"file.iob2:6: there are no tabs"),
        (CLEAN.replace("3\t,\tO\t-\t-", "3\t,"), r"file.iob2:6: there are only 2 columns"),
        (CLEAN.replace("3\t,\tO\t-\t-", "3\t,\tO\t-\t-\t-"), r"file.iob2:6: there are more than 5"),
        (CLEAN.replace("3\t,", "3\t"), r"file.iob2:6: the word is empty"),
        (CLEAN.replace("3\t,", "#\t,"), r"file.iob2:6: a row starts with #"),
        (CLEAN.replace("\n\n# text = Oslo", ""), r"file.iob2:11: the word index is '1', expected 8"),
        (CLEAN.replace("Oslo", "Århus").encode("latin-1"), r"file.iob2:12: the text is not valid utf-8"),
        ("# only a comment\n", r"file.iob2:1: there are no sentences"),
    ],
)
def test_error_gives_line_number(tmp_path, content, message):
    with pytest.raises(UnerError, match=message):
        read_text(tmp_path, content)


@st.composite
def draw_sentence(draw):
    word = st.text("ab#=_-é北 .", min_size=1, max_size=4).filter(lambda word: word == word.strip())
    words = draw(st.lists(word, min_size=1, max_size=6))
    spaces = [*draw(st.lists(st.booleans(), min_size=len(words) - 1, max_size=len(words) - 1)), False]
    boundaries = sorted(draw(st.sets(st.integers(0, len(words)))))
    spans = [(*span, draw(st.sampled_from(["PER", "ORG", None]))) for span in pairwise(boundaries)]
    return tuple(words), tuple(spaces), tuple(span for span in spans if span[2])


@given(st.lists(draw_sentence(), min_size=1, max_size=5), st.sampled_from([0, 1, 2]))
def test_iob2_and_docbin_round_trip(tmp_path_factory, sentence_fields, per_document):
    directory = tmp_path_factory.getbasetemp()
    original = [
        Sentence(*fields, document=f"d{index // per_document}" if per_document else None)
        for index, fields in enumerate(sentence_fields)
    ]
    write_iob2(directory / "trip.iob2", original)
    write_docbin(directory / "trip.spacy", read_annotated(directory / "trip.iob2"))
    assert get_comparable_fields(read_docbin(directory / "trip.spacy")) == get_comparable_fields(original)
