import pytest
from spacy.tokens import DocBin
from spacy.vocab import Vocab

from uner.storage import write_record
from uner.workflow.convert import convert_fetched

TWO_DOCUMENTS = """# newdoc id = a
# sent_id = a-1
# text = Hi, Ada.
1\tHi\tO
2\t,\tO
3\tAda\tB-PER
4\t.\tO

1\tOslo\tI-LOC

# newdoc id = b
# text = 北京。
1\t北京\tB-LOC
2\t。\tO

1\t好\tO
"""


def test_one_doc_for_each_document(uner, tmp_path):
    (tmp_path / "custom.iob2").write_text(TWO_DOCUMENTS)
    uner("convert", tmp_path / "custom.iob2", "-o", tmp_path / "out")
    first, second = DocBin().from_disk(tmp_path / "out/custom.spacy").get_docs(Vocab())
    assert [sentence.text for sentence in first.sents] == ["Hi, Ada.", "Oslo"]
    assert [(entity.text, entity.label_) for entity in first.ents] == [("Ada", "PER"), ("Oslo", "LOC")]
    assert [token.ent_iob_ for token in first] == ["O", "O", "B", "O", "B"]
    assert first.user_data == {"uner": {"format": 1, "document": "a", "sentences": ("a-1", None)}}
    assert second.text == "北京。好"


def test_malformed_file_leaves_no_output(uner, tmp_path):
    (tmp_path / "good.iob2").write_text(TWO_DOCUMENTS)
    (tmp_path / "bad.iob2").write_text(TWO_DOCUMENTS + "2\tx\tWHAT\n")
    with pytest.raises(SystemExit, match=r"bad\.iob2:17"):
        uner("convert", tmp_path / "good.iob2", tmp_path / "bad.iob2", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_output_collision_is_refused(uner, tmp_path):
    with pytest.raises(SystemExit, match="2 files would be written"):
        uner("convert", "a/train.iob2", "b/train.iob2", "-o", tmp_path)


def test_only_stale_corpus_is_converted(workspace, caplog):
    target = workspace.get_docbin_path("da_sample", "dev")
    expected = target.read_bytes()
    target.write_bytes(b"corrupt")
    with caplog.at_level("INFO"):
        convert_fetched(workspace)
    assert target.read_bytes() == expected
    assert caplog.text.count(".spacy") == 3


def test_changed_metadata_is_written_without_conversion(uner, workspace):
    manifest = workspace.load_fetch_manifest()
    manifest["metadata"]["da_sample"]["noncommercial"] = True
    write_record(workspace.fetch_manifest_path, manifest)
    assert "Skipped" in uner("convert", "--work", workspace.root)
    entry = workspace.load_conversion_manifest()["corpora"]["da_sample"]["dev"]
    assert (entry["language"], entry["noncommercial"], entry["trainable"]) == ("da", True, True)
