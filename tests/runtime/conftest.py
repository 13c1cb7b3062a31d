"""Every test here that takes a pipeline runs on each of its three forms."""

import json
import shutil

import pytest
import spacy
from confection import Config

from uner.runtime.files import LITE_FILES


@pytest.fixture(scope="session", params=["int8", "float", "lite"])
def model_directory(request, trained_directory, tmp_path_factory):
    directory = shutil.copytree(trained_directory, tmp_path_factory.mktemp(request.param) / "model")
    config = Config().from_disk(directory / "config.cfg")
    if request.param == "float":
        config["components"]["ner"]["model"]["precision"] = "float"
    if request.param == "lite":
        config["components"]["ner"]["model"] = {"@architectures": "uner.LiteEncoder.v1"}
        settings = directory / "ner/component.json"
        settings.write_text(
            json.dumps(
                {
                    **json.loads(settings.read_text()),
                    "files": [name for name in LITE_FILES if settings.with_name(name).exists()],
                }
            )
        )
    config.to_disk(directory / "config.cfg")
    return directory


@pytest.fixture(scope="session")
def nlp(model_directory):
    return spacy.load(model_directory)
