"""JSON and Parquet records: character spans, Label Studio tasks and Hugging Face tokens."""

import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uner.data.reader import read_annotated

TOKENS = ["Ada", "King", "left", "Oslo", "."]
TAGS = ["B-PER", "I-PER", "O", "B-LOC", "O"]
TAG_NAMES, TAG_IDS = ["O", "B-PER", "I-PER", "B-LOC"], [1, 2, 0, 3, 0]
TEXT = "Ada King left Oslo."
SPANS = [(0, 8, "PER"), (14, 18, "LOC")]
EXPECTED = [("Ada King", "PER"), ("Oslo", "LOC")]


def read_entities(path):
    """Return each sentence's (text, label) pairs, and the error messages without the path."""
    errors = []
    entities = [
        [(sentence.get_span_text(start, end), label) for start, end, label in sentence.entities]
        for sentence in read_annotated(path, errors=errors)
    ]
    return entities, [str(error).removeprefix(f"{path}:") for error in errors]


@pytest.fixture(scope="module")
def read_records(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "records.jsonl"

    def read_records(*records):
        path.write_text("\n".join(map(json.dumps, records)))
        return read_entities(path)

    return read_records


def build_annotation(spans, **fields):
    values = [{"start": start, "end": end, "labels": [label]} for start, end, label in spans]
    other_results = [{"type": "choices", "value": {"choices": ["news"]}}, {"type": "relation", "from_id": "a"}]
    return {
        "result": [{"type": "labels", "to_name": "text", "value": value} for value in values] + other_results
    } | fields


def build_task(*annotations, data=None):
    return {"id": 1, "data": data or {"text": TEXT, "source": "web"}, "annotations": annotations}


@given(
    st.lists(st.sampled_from(["😀", "🎉🎉", "𠮷", "in", "a", "北京"]), max_size=6),
    st.sampled_from(["Al", "Marta Keller", "𠮷田"]),
    st.sampled_from(["", " ", " left at 5 😀 today"]),
)
def test_doccano_utf16_offsets(read_records, prefix_words, name, suffix):
    prefix = "".join(f"{word} " for word in prefix_words)
    start, end = (len(text.encode("utf-16-le")) // 2 for text in (prefix, prefix + name))
    record = {"id": 1, "text": prefix + name + suffix, "label": [[start, end, "PER"]]}
    assert read_records(record) == ([[(name, "PER")]], [])


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"id": 1, "text": "😀 Ada King left", "label": [[2, 10, "PER"]]}, "Ada King"),
        ({"text": "😀 Ada King left", "spans": [[3, 11, "PER"]]}, "Ada King"),
        ({"id": 1, "text": "😀我在北京住", "label": [[4, 6, "PER"]]}, "北京"),
        ({"text": "😀我在北京住", "spans": [{"start": 3, "end": 5, "label": "PER"}]}, "北京"),
        ({"text": "😀我在北京住", "spans": [{"start": 4, "end": 6, "label": "PER", "text": "北京"}]}, "北京"),
    ],
)
def test_offset_unit_follows_text_then_tool(read_records, record, expected):
    assert read_records(record) == ([[(expected, "PER")]], [])


def test_ambiguous_offsets_follow_other_records(read_records):
    ambiguous = {"id": 1, "text": "😀我在北京住", "label": [[3, 5, "LOC"]]}
    code_points = {"id": 2, "text": "😀 Oslo now", "label": [[2, 6, "LOC"]]}
    assert read_records(ambiguous, code_points) == ([[("北京", "LOC")], [("Oslo", "LOC")]], [])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "the record has no list of spans"),
        ({"spans": None}, "the record has no list of spans"),
        ({"label": "positive"}, "the record has no list of spans"),
        ({"spans": json.dumps(SPANS)}, "not a list"),
        ({"spans": {"start": 0, "end": 3, "label": "PER"}, "answer": "accept"}, "not a list"),
        ({"label": json.dumps(SPANS), "entities": []}, "not a list"),
        ({"spans": [[False, True, "PER"]]}, "is not a span"),
        ({"spans": [[0, float("inf"), "PER"]]}, "is not a span"),
    ],
)
def test_missing_or_malformed_spans_are_errors(read_records, fields, message):
    _, (error,) = read_records({"text": TEXT, "spans": SPANS}, {"text": TEXT, **fields})
    assert error.startswith("2: ") and message in error


@pytest.mark.parametrize("fields", [{"spans": [], "label": "positive"}, {"answer": "accept"}, {"annotation_id": 3}])
def test_reviewed_record_may_have_no_entities(read_records, fields):
    assert read_records({"text": TEXT, **fields}, {"text": TEXT, "spans": SPANS}) == ([[], EXPECTED], [])


def test_oth_is_kept_and_labels_are_nfc(read_records):
    spans = [(0, 3, "Caf\u00e9"), (4, 8, "Cafe\u0301"), (14, 18, "OTH")]
    expected = [("Ada", "Caf\u00e9"), ("King", "Caf\u00e9"), ("Oslo", "OTH")]
    assert read_records({"text": TEXT, "spans": spans}) == ([expected], [])


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "spans": SPANS},
        {"text": TEXT, "label": [{"start": start, "end": end, "labels": [label]} for start, end, label in SPANS]},
        {"tokens": TOKENS, "ner_tags": TAGS},
        build_task(build_annotation(SPANS)),
        build_task(build_annotation(SPANS), data={"body": TEXT, "year": 2020}),
        build_task(build_annotation(SPANS), build_annotation(SPANS[::-1]), build_annotation([], was_cancelled=True)),
        build_task(build_annotation([]), build_annotation(SPANS, ground_truth=True)),
    ],
)
def test_json_lines_and_gzip_array_are_equal(read_records, tmp_path, record):
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(json.dumps([record, record], indent=1).encode()))
    assert read_entities(tmp_path / "a.json.gz") == read_records(record, record) == ([EXPECTED] * 2, [])


def test_label_studio_skipped_task_is_omitted(read_records):
    tasks = build_task(build_annotation([], was_cancelled=True)), build_task(build_annotation([]))
    assert read_records(*tasks) == ([[]], [])


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (build_task(), "has no annotation"),
        (build_task(build_annotation(SPANS), build_annotation(SPANS[:1])), "2 annotations differ"),
        (build_task(build_annotation(SPANS), data={"title": "a", "body": TEXT}), 'no "text"'),
        (build_task("annotation"), "malformed"),
        ({"tokens": TOKENS, "ner_tags": TAGS[1:]}, "5 tokens and 4 tags"),
        ({"tokens": ["a", ""], "ner_tags": ["O", "O"]}, "a token is empty"),
        ({"tokens": ["a"], "ner_tags": [None]}, "is not a tag"),
        ({"tokens": TEXT, "ner_tags": TAGS}, "must both be lists"),
    ],
)
def test_invalid_record_is_one_error(read_records, record, message):
    _, (error,) = read_records(record)
    assert message in error


def test_unnamed_tag_ids_are_one_error(read_records):
    entities, (error,) = read_records(*[{"tokens": TOKENS, "ner_tags": TAG_IDS}] * 3)
    assert entities == [] and "Dataset.to_parquet" in error


@pytest.mark.parametrize("feature", [{"feature": {"names": TAG_NAMES}, "_type": "List"}, [{"names": TAG_NAMES}]])
def test_parquet_tag_ids_use_metadata(tmp_path, feature):
    metadata = {"huggingface": json.dumps({"info": {"features": {"ner_tags": feature}}})}
    columns = {"text": [TEXT] * 2, "tokens": [TOKENS] * 2, "ner_tags": [TAG_IDS, [-1] * 5]}
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), tmp_path / "a.parquet")
    entities, (error,) = read_entities(tmp_path / "a.parquet")
    assert entities == [EXPECTED] and error.startswith("2: the tag id -1")
    assert read_annotated(tmp_path / "a.parquet", errors=[])[0].text == TEXT


def test_parquet_with_string_tags_or_spans(tmp_path):
    spans = [{"start": start, "end": end, "label": label} for start, end, label in SPANS]
    for columns in ({"tokens": [TOKENS], "ner_tags": [TAGS]}, {"text": [TEXT], "entities": [spans]}):
        pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
        assert read_entities(tmp_path / "a.parquet") == ([EXPECTED], [])
