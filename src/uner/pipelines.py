"""Finding and loading a trained pipeline by package name or directory."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from uner.errors import UnerError
from uner.integrity import RUN_METADATA_FILE, verify_weights

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Span


def find_pipeline(model: str) -> Path:
    """Return the directory that contains the pipeline's config and weights."""
    package = find_spec(model) if model.isidentifier() else None
    candidates = [Path(model), *([Path(package.origin).with_name("model")] if package and package.origin else [])]
    for directory in candidates:
        if (directory / "config.cfg").is_file():
            return directory
    raise UnerError(f"{model} is neither an installed uner pipeline nor a model directory. Install its wheel with pip.")


def load_pipeline(model: str | Path) -> Language:
    """Verify and load a pipeline for bulk inference, on a GPU if there is one and the pipeline is not lite."""
    directory = find_pipeline(str(model))
    if (directory / RUN_METADATA_FILE).exists():
        verify_weights(directory)
    import spacy  # takes seconds

    from uner.device import configure_malloc, select_device

    configure_malloc()
    nlp = spacy.load(directory)
    for _, component in nlp.pipeline:
        if move_to_device := getattr(getattr(component, "backend", None), "move_to_device", None):
            move_to_device(select_device())
    return nlp


def get_span_score(span: Span) -> float | None:
    """Return None if the span's pipeline sets no scores."""
    return span._.score if span.has_extension("score") else None
