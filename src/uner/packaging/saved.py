"""A pipeline that was saved with `nlp.to_disk`, and therefore has no run.json."""

from pathlib import Path

from confection import Config

from uner.errors import UnerError
from uner.integrity import list_component_files
from uner.runtime.files import ENCODER_FILE, GRAPH_FILE
from uner.storage import Record, hash_directory, hash_file

TOKENIZER_RULES_FILE = "tokenizer"  # written by spaCy's tokenizer, and not by uner's


def check_saved_pipeline(model: Path, *, lite: bool) -> None:
    """Raise UnerError unless a wheel can reproduce the pipeline."""
    if not (model / "config.cfg").is_file():
        raise UnerError(f"{model} has no config.cfg. Pass a directory from `uner train` or `nlp.to_disk`.")
    config = Config().from_disk(model / "config.cfg")
    components, tokenizer = config["nlp"]["pipeline"], config["nlp"]["tokenizer"]["@tokenizers"]
    if components != ["ner"] or not (model / "ner/component.json").is_file():
        raise UnerError(
            f"{model} must have only uner's component, named ner, but has {components}. "
            "Use `spacy package` for other pipelines."
        )
    if not tokenizer.endswith(".Tokenizer.v1"):
        raise UnerError(f"{model} must have uner's tokenizer or spacy.Tokenizer.v1, but has {tokenizer}.")
    names = [path.name for path in list_component_files(model)]
    # Training sets the precision to "float" if the int8 graph fails validation.
    is_int8 = GRAPH_FILE in names and config["components"]["ner"]["model"].get("precision", "auto") == "auto"
    if lite and not is_int8:
        raise UnerError(
            f"--lite requires an int8 graph and precision=auto. Omit it, or train {model} with `uner train`."
        )
    if not lite and ENCODER_FILE not in names:
        raise UnerError(f"{model} has no ner/{ENCODER_FILE}. Pass --lite for a lite pipeline.")


def describe_saved_pipeline(model: Path, weights_digest: str) -> Record:
    """Return the values that replace run.json in the wheel's version and fingerprint."""
    return {
        "language": Config().from_disk(model / "config.cfg")["nlp"]["lang"],
        "size": "saved",
        "digests": [weights_digest, hash_file(model / "config.cfg"), hash_directory(model, TOKENIZER_RULES_FILE)],
    }
