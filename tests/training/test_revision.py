"""The encoder's Hub revision is pinned and recorded."""

from pathlib import Path

import pytest
from confection import Config

from uner.runtime.torch_backend import architectures
from uner.storage import read_record

CONFIGS = sorted(Path(__file__).parents[2].glob("configs/*.cfg"))


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_shipped_encoder_is_pinned(config):
    model = Config().from_disk(config)["components"]["ner"]["model"]
    assert len(model.get("revision") or architectures.PINNED_REVISIONS[model["name"]]) == 40


def test_pinned_revision_is_loaded_and_recorded(uner, tiny_encoder, tmp_path, monkeypatch):
    revision, snapshot = "1" * 40, tmp_path / "hub/models--acme--tiny/snapshots"
    snapshot.mkdir(parents=True)
    tiny_encoder.copy(snapshot / revision)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setitem(architectures.PINNED_REVISIONS, "acme/tiny", revision)
    options = ["--size=demo", "--encoder=acme/tiny", "--set=training.max_steps=1,components.ner.model.layers=1"]
    uner("train", "corpus/sample/en_sample-ud-train.iob2", "-o", tmp_path / "model", *options)
    assert read_record(tmp_path / "model/run.json")["encoder"]["revision"] == revision
