"""The interface between the component and the model that computes its logits."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol, Self

from thinc.api import Model, Shim
from tokenizers import Tokenizer

from .viterbi import Floats
from .windows import Window

FINE_TUNING_LEARN_RATE = 1e-5


class Backend(Protocol):
    tokenizer: Tokenizer
    pruning_threshold: float

    @property
    def thread_count(self) -> int: ...

    def predict_logits(self, windows: Sequence[Window]) -> Floats:
        """Return (tokens, tags) for the concatenated tokens of `windows`, which must not be empty."""

    def to_files(self) -> dict[str, bytes]: ...

    def from_files(self, names: Collection[str], read: Callable[[str], bytes]) -> Self: ...


def wrap_backend(backend: Shim) -> Model[Sequence[Window], Floats]:
    """Wrap a Backend that is a Thinc shim, so that spaCy can move it between devices and apply its optimizer."""
    return Model("encoder", _forward, shims=[backend])


def _forward(model: Any, windows: Sequence[Window], is_train: bool) -> tuple[Floats, Any]:
    if is_train:
        raise ValueError("This model computes its loss in torch. Train it with nlp.update, not model.begin_update.")
    return model.shims[0].predict_logits(windows), None
