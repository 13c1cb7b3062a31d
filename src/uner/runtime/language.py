"""Safe defaults for saving and fine-tuning a `Language` that has the component."""

from collections.abc import Iterable
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any, cast

import srsly
from spacy.language import Language
from spacy.util import registry
from spacy.vocab import Vocab
from thinc.api import Optimizer

from .backend import FINE_TUNING_LEARN_RATE
from .component import TransformerEntityRecognizer

_LEXEME_ATTRIBUTES = ("orth_", "lower_", "norm_", "prefix_", "suffix_", "shape_")


def apply_safe_defaults(nlp: Language) -> None:
    """Change the class of this instance only. spaCy has no hook for the vocabulary's serialization."""
    if not isinstance(nlp, SafeLanguage):
        nlp.__class__ = _create_subclass(cast(type, type(nlp)))


class SafeLanguage(Language):
    """Saves no processed text, and fine-tunes without the schedule of the original training run."""

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        super(SafeLanguage, self._copy_for_saving()).to_disk(path, exclude=exclude)

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return super(SafeLanguage, self._copy_for_saving()).to_bytes(exclude=exclude)

    def _copy_for_saving(self) -> SafeLanguage:
        saved = copy(self)
        saved.vocab = cast(Vocab, _VocabView(self.vocab, self._select_strings()))
        return saved

    def _select_strings(self) -> list[str]:
        """Return the labels and the vectors' keys. Other components also retain each string that is not a lexeme's."""
        vocab, components = self.vocab, [component for _, component in self.components]
        strings = set[str]()
        if not all(isinstance(component, TransformerEntityRecognizer) for component in components):
            strings = set(vocab.strings) - {getattr(lexeme, name) for lexeme in vocab for name in _LEXEME_ATTRIBUTES}
        labels = [label for component in components for label in getattr(component, "labels", None) or ()]
        keys = [*labels, *getattr(vocab.vectors, "key2row", ())]
        return sorted(strings.union(vocab.strings.as_string(key) for key in keys if key in vocab.strings))

    def initialize(self, get_examples: Any = None, *, sgd: Optimizer | None = None) -> Optimizer:
        return super().initialize(get_examples, sgd=sgd or self._resolve_optimizer(is_fine_tuning=False))

    def create_optimizer(self) -> Optimizer:
        """Called by `resume_training` and `update` if they have no optimizer."""
        return self._resolve_optimizer(is_fine_tuning=True)

    def _resolve_optimizer(self, *, is_fine_tuning: bool) -> Optimizer:
        settings = self.config.interpolate()["training"]["optimizer"]
        schedule = settings.get("learn_rate")
        if is_fine_tuning and isinstance(schedule, dict) and schedule.get("@schedules") == "uner.WarmupLinear.v1":
            settings = {**settings, "learn_rate": FINE_TUNING_LEARN_RATE}
        return registry.resolve({"optimizer": settings})["optimizer"]

    def __reduce__(self) -> tuple[Any, ...]:
        return _create_instance, (type(self).__bases__[-1],), self.__dict__  # the subclass cannot be imported


@cache
def _create_subclass(base: type) -> type[Language]:
    return type(base.__name__, (SafeLanguage, base), {})


def _create_instance(base: type) -> Language:
    return object.__new__(_create_subclass(base))


class _VocabView:
    """Serializes `vocab` with `strings` in place of its own."""

    def __init__(self, vocab: Vocab, strings: list[str]) -> None:
        self._vocab, self._strings = vocab, strings

    def __getattr__(self, name: str) -> Any:
        return getattr(self._vocab, name)

    def to_disk(self, path: Path, *, exclude: Iterable[str]) -> None:
        self._vocab.to_disk(path, exclude=[*exclude, "strings"])
        if "strings" not in exclude:
            srsly.write_json(path / "strings.json", self._strings)

    def to_bytes(self, *, exclude: Iterable[str]) -> bytes:
        fields: Any = srsly.msgpack_loads(self._vocab.to_bytes(exclude=[*exclude, "strings"]))
        if "strings" not in exclude:
            fields["strings"] = srsly.json_dumps(self._strings)
        return srsly.msgpack_dumps(fields)
