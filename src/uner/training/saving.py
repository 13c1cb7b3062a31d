"""Preparing a trained pipeline for `to_disk`."""

from collections.abc import Callable
from copy import copy

from spacy.language import Language
from spacy.util import registry

from uner.runtime.backend import FINE_TUNING_LEARN_RATE


def prepare_for_saving(nlp: Language) -> Language:
    """Return a shallow copy whose config has the learning rate for fine-tuning, and no training callback."""
    saved = copy(nlp)
    saved.config = nlp.config.copy()
    saved.config["training"]["optimizer"]["learn_rate"] = FINE_TUNING_LEARN_RATE
    saved.config["training"]["before_to_disk"] = None
    return saved


@registry.callbacks("uner.PrepareForSaving.v1")
def make_saving_callback() -> Callable[[Language], Language]:
    """For `[training.before_to_disk]`, so that a model of `spacy train` fine-tunes at a safe learning rate."""
    return prepare_for_saving
