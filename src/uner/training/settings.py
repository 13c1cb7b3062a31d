"""The [training] section as `uner train` reads it. Each setting is either honoured or refused."""

from dataclasses import dataclass, fields
from typing import Any

from spacy.language import DEFAULT_CONFIG, Language
from spacy.util import dict_to_dot, registry
from thinc.api import Optimizer

from uner.errors import UnerError

_DEFAULTS = DEFAULT_CONFIG["training"]
# The only supported value of each setting that the trainer does not implement.
_FIXED_SETTINGS = {
    **{
        f"training.{name}": _DEFAULTS[name]
        for name in ("frozen_components", "annotating_components", "dev_corpus", "train_corpus", "before_update")
    },
    "training.max_epochs": -1,
    "training.score_weights.ents_f": 1.0,
    "training.batcher.@batchers": "uner.PlannedBatches.v1",
    "training.before_to_disk.@callbacks": "uner.PrepareForSaving.v1",
    "training.optimizer.@optimizers": "Adam.v1",
    "training.optimizer.use_averages": False,
    "training.optimizer.L2_is_weight_decay": True,
    "corpora.train.@readers": "uner.TrainCorpus.v1",
    "nlp.pipeline": ["ner"],
    "nlp.tokenizer.@tokenizers": "uner.Tokenizer.v1",
}


@dataclass(frozen=True)
class TrainingSettings:
    seed: int
    dropout: float
    accumulate_gradient: int  # the number of micro-batches that a batch is split into
    max_steps: int
    patience: int  # the steps without a better dev score after which training stops, or 0
    eval_frequency: int
    optimizer: Optimizer
    logger: Any  # spaCy's logger setup function


def check_settings(nlp: Language) -> None:
    values = dict_to_dot(nlp.config.interpolate())
    for key, expected in _FIXED_SETTINGS.items():
        if (actual := values.get(key, expected)) != expected:
            raise UnerError(f"`uner train` supports only {key}={expected!r}, got {actual!r}.")
    for key in ("training.accumulate_gradient", "training.eval_frequency", "corpora.train.batch_pieces"):
        if not (isinstance(values[key], int) and values[key] >= 1):
            raise UnerError(f"{key} must be a positive integer, got {values[key]!r}.")


def resolve_settings(nlp: Language) -> TrainingSettings:
    section = nlp.config.interpolate()["training"]
    return TrainingSettings(**registry.resolve({field.name: section[field.name] for field in fields(TrainingSettings)}))
