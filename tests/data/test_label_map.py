import pytest

from uner.data.detokenization import detokenize_sentence
from uner.data.docbin import read_docbin
from uner.data.sentence import Sentence, count_labels
from uner.errors import UnerError
from uner.workflow.catalogue import load_catalogue
from uner.workflow.convert import convert_fetched
from uner.workflow.fetch import fetch_corpora
from uner.workflow.workspace import Workspace

ENTRY = """
[corpora.ja_custom]
language = "ja"
licence = "CC0-1.0"
labels.train.file = "train.bio"
labels.dev.file = "train.bio"
"""


@pytest.fixture
def convert_entry(tmp_path):
    (tmp_path / "train.bio").write_text("田中\tB-PERSON\n東京\tB-GPE\nNHK\tB-ORG\n今日\tB-DATE\n", encoding="utf-8")

    def convert(lines):
        (tmp_path / "catalogue.toml").write_text(ENTRY + lines)
        workspace = Workspace(tmp_path / "work")
        fetch_corpora(load_catalogue(tmp_path / "catalogue.toml"), workspace)
        convert_fetched(workspace)
        return set(count_labels(read_docbin(workspace.get_docbin_path("ja_custom", "dev"))))

    return convert


def test_changed_label_map_converts_again(convert_entry):
    assert convert_entry('label_map = { PERSON = "PER", GPE = "LOC" }') == {"PER", "LOC", "ORG"}
    assert convert_entry('label_map = { DATE = "DATE", ORG = "O" }') == {"DATE"}
    assert convert_entry("") == {"PERSON", "GPE", "ORG", "DATE"}


def test_unused_key_is_reported(convert_entry, caplog):
    convert_entry('label_map = { PERSN = "PER" }')
    assert "label_map has PERSN" in caplog.text


@pytest.mark.parametrize(
    "lines", ['label_map = "PER"', "label_map = { A = 1 }", 'label_map = { A = "B" }\nlabels.test.file = "train.bio"']
)
def test_invalid_label_map_is_refused(convert_entry, lines):
    with pytest.raises(UnerError, match="label_map"):
        convert_entry(lines)


def test_japanese_raw_text_has_spaces_only_between_latin_words():
    sentence = Sentence(("New", "York", "に", "行く", "。"), (True, True, True, True, False), ())
    assert detokenize_sentence(sentence, "ja").text == "New Yorkに行く。"
