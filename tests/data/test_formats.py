"""Every format, tagging scheme and file variant is read as the same sentences."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from uner.data import reader, textfile
from uner.data.reader import read_annotated
from uner.errors import UnerError

SENTENCES = [
    [("Ada", "B-PER"), ("King", "I-PER"), ("#", "O"), ("1", "O")],
    [("#tag", "O"), ("Walkman", "B-PRODUCT"), ('"', "O")],
]
EXPECTED = [(("Ada", "King", "#", "1"), ((0, 2, "PER"),)), (("#tag", "Walkman", '"'), ((1, 2, "PRODUCT"),))]
ROWS = {
    "uner": "{n}\t{word}\t{tag}\t-\t-",
    "three": "{n}\t{word}\t{tag}",
    "spaced uner": "{n} {word} {tag} - -",
    "conll": "{word} NN B-NP {tag}",
    "aligned": "{word:10}  {tag}",
    "tabs": "{word}\t{tag}",
    **{key: "{n}\t{word}" + "\t_" * 7 + f"\tA=b|{key}={{tag}}" for key in ("NER", "NE", "name", "ner", "Tag")},
}
FILE_VARIANTS = {
    "clean": str,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
    "extra whitespace": lambda text: "\n" + text.replace("\n\n", "\n \n\n").replace("\n", " \n"),
    "empty cells": lambda text: text.replace("\n\n", "\n\t\t\n"),
    "lower case": lambda text: text.replace("B-PRODUCT", "b-product").replace("I-PER", "I-per"),
    "comments": lambda text: "# made by us, in May 2020\n# sent_id = 1\n" + text,
}


def format_rows(row, sentences):
    return "".join(
        "".join(row.format(n=n, word=w, tag=t) + "\n" for n, (w, t) in enumerate(words, 1)) + "\n"
        for words in sentences
    )


def read_text(directory, text, name="file.txt", **options):
    (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_annotated(directory / name, **options)


def get_comparable_fields(sentences):
    return [(sentence.words, sentence.entities) for sentence in sentences]


def get_entity_texts(sentence):
    return [(" ".join(sentence.words[start:end]), label) for start, end, label in sentence.entities]


@pytest.mark.parametrize("variant", FILE_VARIANTS)
@pytest.mark.parametrize("column_format", ROWS)
def test_column_files(tmp_path, column_format, variant):
    assert (
        get_comparable_fields(read_text(tmp_path, FILE_VARIANTS[variant](format_rows(ROWS[column_format], SENTENCES))))
        == EXPECTED
    )


def test_spreadsheet_quoting(tmp_path):
    text = '"# text = #tag Walkman"""\t\t\n' + format_rows(ROWS["three"], SENTENCES[1:]).replace('\t"\t', '\t""""\t')
    assert [sentence.text for sentence in read_text(tmp_path, text)] == ['#tag Walkman"']
    assert (
        get_comparable_fields(read_text(tmp_path, '"#tag"\t"O"\n"Walkman"\t"B-PRODUCT"\n""""\t"O"\n')) == EXPECTED[1:]
    )


@given(
    st.lists(st.tuples(st.integers(1, 3), st.sampled_from(["PER", "Misc2", None])), min_size=1, max_size=8),
    st.sampled_from(["IOB1", "BIIB", "BIES", "BILU"]),
)
def test_every_scheme_gives_the_same_spans(tmp_path_factory, segments, scheme):
    tags, spans = [], []
    for length, label in segments:
        begin, inside, last, single = "BIIB" if scheme == "IOB1" else scheme
        if scheme == "IOB1" and not (tags and tags[-1][2:] == label):
            begin = single = "I"
        prefixes = [single] if length == 1 else [begin, *[inside] * (length - 2), last]
        spans += [(len(tags), len(tags) + length, label)] * bool(label)
        tags += [f"{prefix}-{label}" if label else "O" for prefix in prefixes]
    (sentence,) = read_text(tmp_path_factory.getbasetemp(), format_rows(ROWS["conll"], [[("w", tag) for tag in tags]]))
    assert list(sentence.entities) == spans


def test_docstart_and_numeric_word(tmp_path):
    sentences = read_text(
        tmp_path, "-DOCSTART- -X- -X- O\n\n1 CD I-NP O\nEU NNP I-NP I-ORG\n\n-DOCSTART- -X- -X- O\n\nHi UH O O\n"
    )
    assert [(sentence.words, sentence.document) for sentence in sentences] == [
        (("1", "EU"), "document-1"),
        (("Hi",), "document-2"),
    ]


def test_conllu_ranges_empty_nodes_and_spacing(tmp_path):
    rows = [("1-2", "do", "_"), (1, "de", "_"), (2, "o", "NER=O"), ("2.1", "é", "NER=B-PER")]
    rows += [("3-4", "Porto's", "SpaceAfter=No"), (3, "Porto", "NER=B-LOC"), (4, "'s", "_"), (5, ".", "_")]
    (sentence,) = read_text(tmp_path, "".join(f"{n}\t{word}" + "\t_" * 7 + f"\t{misc}\n" for n, word, misc in rows))
    assert (sentence.text, get_entity_texts(sentence), list(sentence.lines)) == (
        "de o Porto's.",
        [("Porto", "LOC")],
        [2, 3, 6, 7, 8],
    )


TEXT = "😀 Ada  King\n\nbought Walkmans"
SPANS = [(2, 11, "PER"), (20, 27, "Product")]


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "answer": "accept", "spans": [{"start": a, "end": b, "label": label} for a, b, label in SPANS]},
        {"id": 7, "text": TEXT, "label": SPANS},
        {"data": TEXT, "labels": [(1, 13, "PER"), SPANS[1]]},
        {"text": TEXT, "entities": [{"start_offset": a, "end_offset": b, "label": label} for a, b, label in SPANS]},
    ],
)
def test_json_lines_keep_their_text_and_offsets(uner, tmp_path, record):
    rejected = {"text": "No", "spans": [], "answer": "reject"}
    (tmp_path / "a.jsonl").write_text(f"\ufeff{json.dumps(record)}\r\n\r\n{json.dumps(rejected)}")
    uner("convert", tmp_path / "a.jsonl", "-o", tmp_path)
    (doc,) = DocBin().from_disk(tmp_path / "a.spacy").get_docs(Vocab())
    assert (doc.text, [(entity.start_char, entity.end_char, entity.label_) for entity in doc.ents]) == (TEXT, SPANS)
    assert uner("score", tmp_path / "a.jsonl", tmp_path / "a.spacy", "--json")["micro"]["tp"] == 2


def test_json_lines_scores_ignore_tokenization(uner, tmp_path):
    for name, spans in (("gold", SPANS), ("predicted", [SPANS[0], (20, 28, "Product")])):
        (tmp_path / f"{name}.jsonl").write_text(json.dumps({"text": TEXT, "label": spans}))
    micro = uner("score", tmp_path / "gold.jsonl", tmp_path / "predicted.jsonl", "--json")["micro"]
    assert (micro["tp"], micro["fp"], micro["fn"]) == (1, 1, 1)


def test_docbin_without_uner_metadata(tmp_path):
    vocab = Vocab()
    DocBin(docs=[Doc(vocab, words=["in", "Oslo"], ents=["O", "B-GPE"])]).to_disk(tmp_path / "a.spacy")
    assert get_entity_texts(read_annotated(tmp_path / "a.spacy")[0]) == [("Oslo", "GPE")]
    DocBin(docs=[Doc(vocab, words=["Oslo"])]).to_disk(tmp_path / "a.spacy")
    with pytest.raises(UnerError, match=r"a\.spacy:1: .*unknown"):
        read_annotated(tmp_path / "a.spacy")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "a NN B-NP O\nYork NN B-NP\nb NN B-NP O\n", ":2: the row has 3 columns"),
        ("a.txt", "a\tO\n#\tX\nb\tO\n", ":2: 'X' is not a tag"),
        ("a.csv", "Ada,B-PER\nKing,I-PER\n", ":1: there is only one column"),
        ("a.conllu", "1\tAda" + "\t_" * 8, ":1: no word has any of NER="),
        ("a.conllu", "1\tAda" + "\t_" * 7 + "\tNER=O|NE=B-PER", ":1: MISC contains different tags"),
        ("a.jsonl", '{"text": "Ada King", "label": [[0, 8, "A"], [4, 8, "B"]]}', ":1: the spans 0-8 and 4-8 overlap"),
        ("a.jsonl", '\n{"text": "Ada", "label": [[0, 8, "A"]]}', ":2: the span 0-8 covers no words"),
        ("a.jsonl", '{"text": "Ada", "spans": [{"start": 1, "end": 3, "label": "A", "text": "Ad"}]}', "not its text"),
        ("a.jsonl", '{"text": "Ada", "label": ["positive"]}', ":1: positive is not a span"),
        ("a.jsonl", '{"text": "Ada"}', ":1: no record has a list"),
        ("a.jsonl", '{"text": "Ada"', ":1: this is not JSON"),
        ("a.spacy", "text", "not a DocBin"),
    ],
)
def test_invalid_input_raises(tmp_path, name, content, message):
    with pytest.raises(UnerError, match=message):
        read_text(tmp_path, content, name)


@pytest.mark.parametrize(
    ("token_tags", "expected"),
    [
        (("O", "S-LOC", "O"), [("de o", "LOC")]),
        (("B-ORG", "I-ORG", "E-ORG"), [("Banco de o Porto", "ORG")]),
        (("S-ORG", "B-ORG", "E-ORG"), [("Banco", "ORG"), ("de o Porto", "ORG")]),
    ],
)
def test_conllu_multiword_token_tag_applies_to_its_words(tmp_path, token_tags, expected):
    first, second, third = (f"ner={tag}" for tag in token_tags)
    rows = [(1, "Banco", first), ("2-3", "do", second), (2, "de", "_"), (3, "o", "_"), (4, "Porto", third)]
    (sentence,) = read_text(tmp_path, "".join(f"{n}\t{word}" + "\t_" * 7 + f"\t{misc}\n" for n, word, misc in rows))
    assert get_entity_texts(sentence) == expected


def test_conllu_tag_attribute_is_ignored_beside_ner(tmp_path):
    rows = "1\tin" + "\t_" * 7 + "\tTag=IN\n2\tOslo" + "\t_" * 7 + "\tTag=NNP|NER=B-LOC\n"
    assert get_entity_texts(read_text(tmp_path, rows)[0]) == [("Oslo", "LOC")]


def test_labels_with_combining_marks(tmp_path):
    (sentence,) = read_text(tmp_path, "a B-Cafe\u0301\nb I-Caf\u00e9\nc B-स्थान\n")
    assert get_entity_texts(sentence) == [("a b", "Caf\u00e9"), ("c", "स्थान")]


def test_float_offsets(tmp_path):
    assert get_entity_texts(
        read_text(tmp_path, '{"text": "Ada King", "label": [[0.0, 3.0, "PER"]]}', "a.jsonl")[0]
    ) == [("Ada", "PER")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_non_utf8_requires_encoding(tmp_path, encoding):
    content = "Århus B-LOC\n".encode(encoding)
    assert get_entity_texts(read_text(tmp_path, content, encoding=encoding)[0]) == [("Århus", "LOC")]
    with pytest.raises(UnerError, match=r":1: .*--encoding"):
        read_text(tmp_path, content)


def test_line_and_sentence_length_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(textfile, "MAX_LINE_CHARACTERS", 50)
    monkeypatch.setattr(reader, "MAX_SENTENCE_WORDS", 2)
    errors = []
    read_text(tmp_path, "a O\n\n" + "x" * 120 + " O\n\na O\nb O\nc O\n", errors=errors)
    assert [(error.line, "limit" in str(error)) for error in errors] == [(3, True), (5, True)]


def test_validate_lists_every_error(uner, tmp_path, capsys):
    (tmp_path / "train").write_bytes(b"New B-LOC\nYork I-LOC\n\nb WHAT\n\nc\n\n\xff O\n\nd O\n")
    (tmp_path / "test").write_text("1\tfine\tO\n\n1\tNew York\tB-LOC\n")
    assert uner("validate", tmp_path / "test", "--json")["problems"] == []
    with pytest.raises(SystemExit):
        uner("validate", tmp_path / "train", tmp_path / "test")
    output = capsys.readouterr().out.replace(f"{tmp_path}/", "")
    assert [line.split(" ")[0] for line in output.splitlines()[:4]] == ["train:4:", "train:6:", "train:8:", "test:3:"]
    assert "is also at train:1" in output
