"""Scoring other systems, and several seeds."""

import json
import shutil
from statistics import fmean, stdev

import pytest
import spacy

import uner as library
from uner.evaluation.labels import LabelMapper
from uner.workflow.seeds import SeedWorkspace

GOLD = "we O\nmet O\nAngela B-PER\nMerkel I-PER\nin O\nParis B-LOC\ntoday O\n"


@pytest.fixture
def gold_path(tmp_path):
    (path := tmp_path / "gold.iob2").write_text(GOLD)
    return path


@pytest.fixture
def ruler_directory(tmp_path):
    nlp, labels = spacy.blank("en"), {"Angela Merkel": "PERSON", "Paris": "GPE", "today": "DATE"}
    nlp.add_pipe("entity_ruler").add_patterns([{"pattern": text, "label": label} for text, label in labels.items()])
    nlp.add_pipe("merge_entities")
    nlp.to_disk(tmp_path / "ruler")
    return tmp_path / "ruler"


@pytest.mark.parametrize(
    ("label_map", "expected"),
    [("PERSON=PER,GPE=LOC,DATE=O", (2, 0, 0)), ("PERSON=PER,*=O", (1, 0, 1)), ("GPE=LOC,DATE=DATE,*=O", (1, 1, 1))],
)
def test_label_map(uner, gold_path, ruler_directory, label_map, expected):
    (report,) = uner("evaluate", gold_path, "-m", ruler_directory, "--label-map", label_map, "--json").values()
    assert tuple(report["micro"][key] for key in ("tp", "fp", "fn")) == expected


@pytest.mark.parametrize(
    ("label_map", "message"), [("GPE=LOC", "DATE, PERSON match no.*--label-map"), ("GPE=LOK", "GPE=LOK")]
)
def test_unmatched_labels_are_refused(uner, gold_path, ruler_directory, label_map, message):
    with pytest.raises(SystemExit, match=message):
        uner("evaluate", gold_path, "-m", ruler_directory, "--label-map", label_map)


def test_absent_label_is_accepted_only_if_gold_labels_are_covered():
    mapper = LabelMapper(["per", "ORG"], ["PER"], {})
    assert (mapper.map_label("per"), mapper.map_label("ORG")) == ("PER", "ORG")
    with pytest.raises(library.UnerError, match="UNDECLARED"):
        mapper.map_label("UNDECLARED")
    with pytest.raises(library.UnerError, match="labels PER match no"):
        LabelMapper(["PER", "ORG"], ["PERSON", "ORG"], {})


def test_hugging_face_classifier_reads_long_sentences(model_directory, tiny_encoder, gold_path, tmp_path):
    exported = library.export_model(model_directory, tmp_path / "exported")
    config = json.loads((exported / "tokenizer_config.json").read_text()) | {"model_max_length": 16}
    (exported / "tokenizer_config.json").write_text(json.dumps(config))
    gold_path.write_text(f"{GOLD * 10}\n{GOLD}")
    (report,) = library.evaluate_files(exported, [gold_path]).values()
    assert (report["micro"]["tp"], report["micro"]["f"]) == (22, 1)
    for model, message in ((tiny_encoder, "not a token classifier"), ("xx_missing", "Install its wheel")):
        with pytest.raises(library.UnerError, match=message):
            library.evaluate_files(model, [gold_path])


def test_file_scores_name_training_corpora(uner, model_directory, gold_path, tmp_path):
    meta_path = shutil.copytree(model_directory, tmp_path / "model") / "meta.json"
    meta_path.write_text(json.dumps(json.loads(meta_path.read_text()) | {"sources": [{"name": "da_ddt"}]}))
    assert "trained on: da_ddt." in uner("evaluate", gold_path, "-m", meta_path.parent)


def test_system_is_scored_on_test_sets(uner, gold_path, ruler_directory, tmp_path):
    words = [line.split()[0] for line in GOLD.splitlines()]
    rows = [f"{index}\t{word}\n" for index, word in enumerate(words, start=1)]
    (tmp_path / "gold.conllu").write_text(f"# text = {' '.join(words)}\n{''.join(rows)}")
    files = 'licence = "MIT"\nlabels.test.file = "gold.iob2"\ntreebank.test.file = "gold.conllu"\n'
    (tmp_path / "c.toml").write_text(
        "".join(f'[corpora.{code}_x]\nlanguage = "{code}"\n{files}' for code in ("en", "de"))
    )
    options = ["--work", tmp_path, "--catalogue", tmp_path / "c.toml"]
    uner("fetch", *options)
    uner("convert", "--work", tmp_path)
    options += ["-m", ruler_directory, "--label-map=PERSON=PER,*=O"]
    sets = uner("evaluate", *options, "--langs=en", "-o", tmp_path / "out", "--json")["sets"]
    assert list(sets) == ["en_x"]
    assert [sets["en_x"][key]["micro"]["f"] for key in ("words", "raw")] == pytest.approx([2 / 3] * 2)
    assert library.score_files(gold_path, tmp_path / "out/en_x.iob2")["micro"] == sets["en_x"]["words"]["micro"]
    assert "66.7" in uner("evaluate", *options)
    with pytest.raises(SystemExit, match="subset of de,en"):
        uner("evaluate", *options, "--langs=fr")


def test_seeds_share_corpora_and_are_aggregated(uner, workspace, tiny_encoder):
    options = ["--work", workspace.root, "--catalogue=corpus/sample/catalogue.toml", "--size=demo", "--langs=none"]
    settings = "--set=components.ner.model.layers=1,training.max_steps=40,recipe.joint.learn_rate=0.003"
    uner("train", *options, "--seeds=3,4", f"--encoder={tiny_encoder}", settings)
    summary = uner("evaluate", *options, "--seeds=3,4", "--json")
    runs = [SeedWorkspace(workspace, seed).load_current_scores("demo", "xx") for seed in (3, 4)]
    assert [run["run"]["seed"] for run in runs] == [3, 4]
    values = [run["pooled"]["words"]["micro"]["f"] for run in runs]
    assert summary["joint"]["pooled"]["words"] == {"mean": fmean(values), "stdev": stdev(values), "values": values}
    assert f"{100 * fmean(values):.1f} ± {100 * stdev(values):.1f}" in uner("evaluate", *options, "--seeds=3,4")
    assert "xx_uner_trf" in uner("package", *options, "--seeds=3,4")
    with pytest.raises(SystemExit, match="distinct"):
        uner("evaluate", *options, "--seeds=3,3")
