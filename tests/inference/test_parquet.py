import datetime
import os
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from uner.inference import parquet_reader, parquet_writer
from uner.inference.readers import read_records
from uner.inference.records import TaggingOptions


def test_columns_and_types_are_preserved(run_tag, get_rows):
    columns = {
        "small": pa.array([1, None, 3], pa.int8()),
        "when": pa.array([datetime.datetime(2020, 1, 2)] * 3, pa.timestamp("ns")),
        "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
        "nested": [{"a": [1.5]}] * 3,
        "ratio": [float("inf"), 1.0, 2.0],
    }
    pq.write_table(pa.table({"text": ["in Paris", None, ""], **columns}), "a.parquet")
    run_tag("a.parquet", "-o", "out.parquet")
    actual = pq.read_table("out.parquet")
    assert actual.drop_columns("entities").equals(pq.read_table("a.parquet"))
    assert [[entity["text"] for entity in row] for row in actual["entities"].to_pylist()] == [["Paris"], [], []]
    row = get_rows("a.parquet")[0]
    assert [row[name] for name in columns] == [1, "2020-01-02 00:00:00", "a", {"a": [1.5]}, None]


def test_pandas_frame_round_trips(run_tag, monkeypatch):
    monkeypatch.setattr(parquet_reader, "READ_BATCH_ROWS", 2)
    monkeypatch.setattr(parquet_writer, "ROW_GROUP_SIZE", 3)
    sizes = pd.Categorical(["L", "S", None, "L"], categories=["S", "M", "L"], ordered=True)
    columns = {"text": "in Paris", "size": sizes, "count": pd.array([1, None, 3, 4], "Int32")}
    expected = pd.DataFrame(columns, index=pd.Index(list("wxyz"), name="key"))
    expected.to_parquet("a.parquet")
    run_tag("a.parquet", "-o", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet").drop(columns="entities"), expected)


def test_partition_columns_are_preserved(run_tag, get_rows):
    rows = [{"text": "a", "city": "São Paulo", "zip": "007"}, {"text": "b", "city": None, "zip": "1"}]
    pq.write_to_dataset(pa.Table.from_pylist(rows), "in", partition_cols=["city", "zip"])
    run_tag("in", "-o", "out.parquet")
    assert pq.read_table("out.parquet").to_pylist() == get_rows("in") == [row | {"entities": []} for row in rows]


def test_duplicate_columns_are_refused(get_error_lines):
    pq.write_table(pa.table([["a"], [1], [2]], names=["text", "id", "id"]), "a.parquet")
    assert "more than one column is named 'id'" in get_error_lines("a.parquet")[1]


@pytest.mark.parametrize("row_group_size", [1, 2048])
def test_json_column_types(run_tag, write_jsonl, monkeypatch, row_group_size):
    monkeypatch.setattr(parquet_writer, "ROW_GROUP_SIZE", row_group_size)
    input_and_expected = {
        "numbers": ([1, 0.5], [1.0, 0.5]),
        "lists": ([[], [[1]]], [[], [[1]]]),
        "mixed": ([1, "x"], ["1", "x"]),
        "boolean": ([1.5, True], ["1.5", "true"]),
        "boolean_list": ([[1.5], [True]], ["[1.5]", "[true]"]),
        "large": ([2**60 + 1, 0.5], [str(2**60 + 1), "0.5"]),
        "overflow": ([2**70, 1], [str(2**70), "1"]),
        "object": ([None, {}], [None, "{}"]),
    }
    rows = [{"text": "a"} | {key: pair[0][index] for key, pair in input_and_expected.items()} for index in (0, 1)]
    write_jsonl("a.jsonl", [rows[0], rows[1] | {"late": 1}])
    run_tag("a.jsonl", "-o", "out.parquet")
    actual = pq.read_table("out.parquet").drop_columns(["text", "entities"]).to_pydict()
    assert actual == {key: expected for key, (_, expected) in input_and_expected.items()} | {"late": [None, 1]}


def test_invalid_json_value_skips_one_record(get_error_lines):
    values = ['"a":1', '"\\ud800":1', '"a":["\\ud800"]', '"a":' + "[" * 900 + "]" * 900, '"b":' + "[" * 99 + "]" * 99]
    Path("a.jsonl").write_text("".join(f'{{"text":"{index}",{value}}}\n' for index, value in enumerate(values)))
    assert sorted(get_error_lines("a.jsonl", "-o", "out.parquet")) == [2, 3, 4]
    assert pq.read_table("out.parquet")["text"].to_pylist() == ["0", "4"]


def test_invalid_arrow_value_skips_one_record(get_error_lines, read_jsonl):
    texts = pa.array([b"a", b"b", b"\xff", b"d"]).view(pa.string())
    dates = pa.array([0, 2**62, 0, 0], pa.timestamp("us"))
    pq.write_table(pa.table({"text": texts, "date": dates}), "a.parquet")
    for output in ("out.jsonl", "out.spacy"):
        assert sorted(get_error_lines("a.parquet", "-o", output)) == [2, 3]
    assert [row["text"] for row in read_jsonl("out.jsonl")] == ["a", "d"]
    assert sorted(get_error_lines("a.parquet", "-o", "out.parquet")) == [3]
    assert pq.read_table("out.parquet")["date"].cast(pa.int64()).to_pylist() == [0, 2**62, 0]


@pytest.mark.parametrize("row_group_size", [500, 20_000])
def test_reader_memory_is_independent_of_file_size(tmp_path, row_group_size):
    path = tmp_path / "a.parquet"
    table = pa.table({"text": ["a"] * 20_000, "blob": [os.urandom(2000) for _ in range(20_000)]})
    pq.write_table(table, path, row_group_size=row_group_size)
    baseline = pa.total_allocated_bytes()
    peak = max(pa.total_allocated_bytes() for _ in read_records([path], TaggingOptions(), pytest.fail))
    assert peak - baseline < path.stat().st_size / 2
