import pytest
from hypothesis import given
from hypothesis import strategies as st

from uner.data.reader import read_annotated
from uner.evaluation.error_types import find_span_errors
from uner.runtime.metrics import Entity


@pytest.fixture
def write_corpus(tmp_path):
    """A line is a comment, or a sentence whose words are written as word/TAG."""

    def write_corpus(name, *lines):
        text = ""
        for line in lines:
            words = [word.partition("/") for word in line.split()]
            rows = "".join(f"{number}\t{word}\t{tag or 'O'}\n" for number, (word, _, tag) in enumerate(words, start=1))
            text += f"{line if line[0] == '#' else rows}\n"
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_corpus


def test_stats_differences_from_paper(uner, write_corpus):
    files = [
        write_corpus("tl_trg-ud-test.iob2", "Ana/B-PER sa Cebu/B-LOC", "Ben/I-PER"),
        write_corpus("mine.conll", "a/B-MISC"),
    ]
    tagalog, custom = uner("stats", *files, "--json").values()
    assert tagalog["splits"]["test"] == {
        "sentences": 2,
        "words": 4,
        "entities": 3,
        "shares": {"LOC": 1 / 3, "PER": 2 / 3},
        "difference": {"sentences": 2 - 128, "words": 4 - 734, "entities": 3 - 92},
    }
    assert (custom["shares"], custom["published_shares"]) == ({"MISC": 1}, None)
    assert "3 (-89)" in uner("stats", *files)


@pytest.fixture
def annotations(write_corpus):
    first = ["# newdoc id = a", "Ana/B-PER at Oslo/B-LOC", "# newdoc id = b", "New/B-LOC York/I-LOC Kim/B-PER"]
    second = ["# newdoc id = b", "New York/B-LOC Kim", "# newdoc id = a", "Ana/B-PER at/B-ORG Oslo/B-ORG"]
    return write_corpus("x.iob2", *first, "# newdoc id = c", "none"), write_corpus(
        "y.iob2", *second, "# newdoc id = d", "Bo/B-PER"
    )


def test_agreement_uses_shared_documents(uner, annotations):
    result = uner("agree", *annotations, "--json")
    assert result["documents"] == {"shared": 2, "all": 4, "share": 0.5}
    assert {tag: scores["f"] for tag, scores in result["per_tag"].items()} == {"PER": 2 / 3, "ORG": 0, "LOC": 0}
    assert result["confusions"] == {"LOC": {"ORG": 1}, "O": {"ORG": 1}, "PER": {"O": 1, "PER": 1}}
    assert "x.iob2:7: 'New York' LOC against 'York' LOC" in uner("agree", *annotations)


def test_merge_selects_document_with_most_entities(uner, annotations, tmp_path):
    uner("agree", *annotations, "--merge", tmp_path / "merged.iob2")
    merged = read_annotated(tmp_path / "merged.iob2")
    assert [(sentence.document, len(sentence.entities)) for sentence in merged] == [
        ("a", 3),
        ("b", 2),
        ("c", 0),
        ("d", 1),
    ]
    with pytest.raises(SystemExit, match="overwrite"):
        uner("agree", *annotations, "--merge", annotations[0])


def test_merge_keeps_custom_oth(uner, write_corpus, tmp_path):
    uner("agree", write_corpus("x.iob2", "a/B-OTH"), write_corpus("y.iob2", "a"), "--merge", tmp_path / "merged.iob2")
    assert read_annotated(tmp_path / "merged.iob2")[0].entities == ((0, 1, "OTH"),)


def test_files_without_documents_share_sentences(uner, write_corpus):
    files = write_corpus("x.iob2", "a/B-PER", "b/B-LOC", "c"), write_corpus("y.iob2", "# newdoc", "b/B-LOC")
    result = uner("agree", *files, "--json")
    assert (result["documents"]["share"], result["micro"]["f"]) == (1 / 3, 1)


def test_different_words_require_by_position(uner, write_corpus):
    files = [write_corpus(f"{word}.iob2", "# newdoc id = a", f"{word}/B-LOC") for word in ("臺灣", "台湾")]
    with pytest.raises(SystemExit, match=r"台湾.iob2:2: the document a has different words.*--by-position"):
        uner("agree", *files)
    assert uner("agree", *files, "--by-position", "--json")["micro"]["f"] == 1
    with pytest.raises(SystemExit, match="no sentence with this many words"):
        uner("agree", files[0], write_corpus("long.iob2", "a b"), "--by-position")


def test_propn_counts_words(uner, write_corpus, tmp_path):
    labels = write_corpus("x.iob2", "Mai", "Ivan/B-PER the/I-PER Great/I-PER")
    (tmp_path / "ud").write_text("1\tIvan\t_\tPROPN\n2\tthe\t_\tDET\n3\tGreat\t_\tADJ\n\n1\tMai\t_\tPROPN\n")
    assert uner("propn", labels, tmp_path / "ud", "--json") == {"p": 1 / 3, "r": 1 / 2, "f": 0.4}
    with pytest.raises(SystemExit, match="is a PROPN"):
        uner("propn", labels, labels)


def test_translations_pair_by_treebank_id(uner, write_corpus):
    files = (
        write_corpus("en.iob2", "Ana/B-PER", "Oslo/B-LOC", "no"),
        write_corpus("zh.iob2", "不", "安娜/B-PER", "奥斯陆/B-ORG"),
    )
    english = write_corpus("en.conllu", "# sent_id = 1", "Ana", "# sent_id = 2", "Oslo", "# sent_id = 3", "no")
    chinese = write_corpus("zh.conllu", "# sent_id = 1", "安娜", "# sent_id = 2", "奥斯陆", "# sent_id = 3", "不")
    result = uner("pud", *files, "--treebank", english, "--treebank", chinese, "--json")
    assert (result["number"]["en"]["zh"], result["types"]["zh"]["en"]) == (1, 2 / 3)
    assert uner("pud", *files, "--by-position", "--json")["number"]["en"]["zh"] == 1 / 3
    with pytest.raises(SystemExit, match="no unique id"):
        uner("pud", *files)


def test_error_type_counts(uner, write_corpus):
    gold = write_corpus("gold", "a/B-PER b c/B-LOC d/B-ORG e/I-ORG f/B-PER")
    predicted = write_corpus("predicted", "a b/B-PER c/B-ORG d/B-ORG e/B-LOC f/B-PER")
    result = uner("compare", gold, predicted, gold, "--json")
    assert result["systems"][0]["errors"] == {"missed": 1, "spurious": 1, "wrong type": 1, "wrong boundary": 1}
    assert result["test"]["difference"] == pytest.approx(1 - 2 / 9)


SPANS = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3), st.sampled_from(["PER", "LOC"])), max_size=5)


@given(SPANS, SPANS)
def test_every_unmatched_span_is_in_exactly_one_error(first, second):
    def build_entities(spans, end=0):
        return [Entity(end + gap, end := end + gap + length, label) for gap, length, label in spans]

    gold, predicted = build_entities(first), build_entities(second)
    errors = list(find_span_errors(gold, predicted))
    assert [entity for error in errors for entity in error.gold] == sorted({*gold} - {*predicted})
    assert [entity for error in errors for entity in error.predicted] == sorted({*predicted} - {*gold})
