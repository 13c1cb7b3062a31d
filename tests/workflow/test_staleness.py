"""Which models are trained again, and which earlier work is preserved."""

import resource
import shutil

import pytest

from uner.integrity import load_run_metadata
from uner.storage import write_atomically, write_record

SETTINGS = (
    "recipe.joint.max_steps=3,recipe.language.max_steps=2,recipe.checkpoint_seconds=0,components.ner.model.layers=1"
)
OVERWRITE = "--overwrite=true"
WITH_TEXT = "recipe.teacher.text_ratio=1"


@pytest.fixture
def train(uner, tiny_encoder, workspace):
    """Return a function that runs `uner train` and returns the languages that it trained."""

    def run_training(*options, settings="", size="demo"):
        paths = ["--catalogue=corpus/sample/catalogue.toml", "--encoder", tiny_encoder, "--work", workspace.root]
        output = uner("train", *paths, "--size", size, "--langs=none", f"--set={SETTINGS},{settings}", *options)
        run_training.output = output
        return [line.split()[3] for line in output.splitlines() if line.startswith("Training the")]

    return run_training


@pytest.fixture
def interrupt_training(train, monkeypatch):
    """Return a function that trains until the last checkpoint, and fails to write the model."""

    def run_until_full_disk(*options, **settings):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)

        def write_to_full_disk(target):
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
            return write_atomically(target)

        with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"Could not write .*Free some space"):
            patch.setattr("uner.training.pipeline.write_atomically", write_to_full_disk)
            try:
                train(*options, **settings)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return run_until_full_disk


def test_only_stale_models_are_trained(train):
    assert train("--langs=da") == ["xx", "da"]
    assert train("--langs=pt") == ["pt"]
    assert train("--langs=da", OVERWRITE) == []
    assert train("--langs=da", OVERWRITE, settings="recipe.language.learn_rate=0.001") == ["da"]
    assert train("--langs=da", OVERWRITE, settings="recipe.joint.max_steps=2") == ["xx", "da"]
    with pytest.raises(SystemExit, match=r"pt.model was trained with different inputs:(.|\n)*initial_weights was sha"):
        train("--langs=pt", settings="recipe.joint.max_steps=2")


def test_model_is_replaced_only_with_overwrite(train, interrupt_training, workspace):
    model = workspace.get_model_path("demo", "xx")
    train()
    original = load_run_metadata(model)
    with pytest.raises(SystemExit, match=r"system\.seed was 0, is now 1(.|\n)*--overwrite true"):
        train(settings="system.seed=1")
    interrupt_training(OVERWRITE, settings="system.seed=1")
    assert train() == []
    assert load_run_metadata(model) == original
    train(settings="system.seed=1")
    assert "checkpoint at step 3" in train.output
    assert load_run_metadata(model)["seed"] == 1
    assert [path.name for path in model.parent.iterdir()] == ["model"]


def test_checkpoint_is_discarded_only_with_overwrite(train, interrupt_training, workspace):
    interrupt_training(settings="recipe.joint.learn_rate=0.002")
    checkpoint = workspace.get_training_directory("demo") / "xx/checkpoint.safetensors"
    content = checkpoint.read_bytes()
    with pytest.raises(SystemExit, match=r"checkpoint(.|\n)*recipe\.joint\.learn_rate was 0\.002, is now 0\.003"):
        train(settings="recipe.joint.learn_rate=0.003")
    assert checkpoint.read_bytes() == content
    checkpoint.write_bytes(content[:20])
    with pytest.raises(SystemExit, match=r"checkpoint\.safetensors is corrupt"):
        train()
    checkpoint.write_bytes(content)
    assert train(OVERWRITE) == ["xx"]
    assert "checkpoint at step" not in train.output


def test_changed_training_set_is_named(train, workspace):
    train()
    manifest = workspace.load_conversion_manifest()
    del manifest["corpora"]["da_sample"]
    write_record(workspace.conversion_manifest_path, manifest)
    with pytest.raises(SystemExit, match=r"data\.train\.da_sample was sha256:\w{8}, is now unset"):
        train()


def test_distillation_records_teacher(train, workspace):
    def distil(*options, **settings):
        return train("--teacher=demo", *options, size="small", **settings)

    with pytest.raises(SystemExit, match="no trained demo model"):
        distil()
    train()
    assert (distil(), distil()) == (["xx"], [])
    first = load_run_metadata(workspace.get_model_path("small", "xx"))
    assert first["teacher"] == "demo"
    distil(OVERWRITE, settings="recipe.teacher.weight=0")
    assert load_run_metadata(workspace.get_model_path("small", "xx"))["weights"] != first["weights"]


def test_distillation_records_and_requires_unlabelled_text(train, uner, workspace, tmp_path):
    catalogue = shutil.copytree("corpus/sample", tmp_path / "sample") / "catalogue.toml"
    with catalogue.open("a") as file:
        file.write('[texts.mail]\nlicence = "LicenseRef-Proprietary"\nfiles = [{ file = "mail.txt" }]\n')
    options = [f"--catalogue={catalogue}", f"--work={workspace.root}"]
    train()
    uner("fetch", *options)
    with pytest.raises(SystemExit, match="needs the unlabelled text mail"):
        train("--teacher=demo", *options, size="small", settings=WITH_TEXT)
    catalogue.with_name("mail.txt").write_text("we met Angela Merkel in Paris\n" * 20)
    uner("fetch", *options)
    assert train("--teacher=demo", *options, size="small", settings=WITH_TEXT) == ["xx"]
    model = workspace.get_model_path("small", "xx")
    assert "mail" in load_run_metadata(model)["train"]
    assert "LicenseRef-Proprietary" in (model / "meta.json").read_text()
    catalogue.with_name("mail.txt").write_text("we visited Siemens\n")
    uner("fetch", *options)
    with pytest.raises(SystemExit, match=r"data\.texts\.mail was sha256"):
        train("--teacher=demo", *options, size="small", settings=WITH_TEXT)
