"""The functions that spaCy configs can name.

Each name is prefixed with the package that contains this copy of the runtime, so the library and any number of wheels,
of any releases, run their own code in one process.
"""

from collections.abc import Callable
from typing import Any

from spacy.language import Language
from spacy.util import registry
from thinc.api import Model

from .alignment import score_examples
from .backend import wrap_backend
from .component import TransformerEntityRecognizer
from .language import apply_safe_defaults
from .tokenizer import Tokenizer

PACKAGE = __name__.partition(".")[0]


@registry.tokenizers(f"{PACKAGE}.Tokenizer.v1")
def make_tokenizer() -> Callable[[Language], Tokenizer]:
    """A language-independent tokenizer, in which each character of a script without spaces is a token."""
    return _create_tokenizer


def _create_tokenizer(nlp: Language) -> Tokenizer:
    return Tokenizer(nlp.vocab)


@registry.architectures(f"{PACKAGE}.Encoder.v1")
def make_model(
    name: str,
    layers: int | None = None,
    frozen: float = 0.0,
    precision: str = "auto",
    revision: str | None = None,
    halt_after: int | None = None,
    drop_after: int | None = None,
) -> Model:
    """A transformer with a token classifier: a sequence of windows in, logits of shape (tokens, tags) out.

    name: A Hugging Face model name or directory. It is read only on initialization.
    layers: The number of lowest layers to retain, or None for all.
    frozen: The fraction of the layers, from the bottom, that is not trained.
    precision: "auto" (int8 on a CPU, if exported), "float" (the fastest native type), "bf16", "fp16" or "fp32".
    revision: The Hub commit of `name`.
    halt_after: The number of layers before the first pruning gate, or None for no gates.
    drop_after: The number of layers after which pruned pieces also leave attention. Defaults to `halt_after`.
    """
    # spaCy imports this module for every pipeline, so torch is imported only here.
    from .torch_backend.backend import EncoderOptions, TorchBackend

    return wrap_backend(TorchBackend(EncoderOptions(name, layers, frozen, precision, revision, halt_after, drop_after)))


@registry.architectures(f"{PACKAGE}.LiteEncoder.v1")
def make_lite_model() -> Model:
    """The int8 graph of a trained Encoder.v1, without torch. It cannot be trained."""
    from .onnx_backend import OnnxBackend

    return wrap_backend(OnnxBackend())


@registry.scorers(f"{PACKAGE}.SpanScorer.v1")
def make_scorer() -> Callable[..., dict[str, Any]]:
    """Exact-match precision, recall and F1 by character offsets."""
    return score_examples


@Language.factory(
    f"{PACKAGE}_ner",
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "token.is_sent_start", "doc.sents", "span._.score"],
    default_config={
        "model": {"@architectures": f"{PACKAGE}.Encoder.v1", "name": "FacebookAI/xlm-roberta-base"},
        "window": 128,
        "overlap": 16,
        "threshold": 0.0,
        "pruning_threshold": 0.01,
        "scorer": {"@scorers": f"{PACKAGE}.SpanScorer.v1"},
    },
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_recognizer(
    nlp: Language,
    name: str,
    model: Model,
    window: int,
    overlap: int,
    threshold: float,
    pruning_threshold: float,
    scorer: Callable | None,
) -> TransformerEntityRecognizer:
    """Create the component. TransformerEntityRecognizer describes the settings."""
    apply_safe_defaults(nlp)
    return TransformerEntityRecognizer(
        nlp.vocab,
        model,
        name,
        window=window,
        overlap=overlap,
        threshold=threshold,
        pruning_threshold=pruning_threshold,
        scorer=scorer,
    )
