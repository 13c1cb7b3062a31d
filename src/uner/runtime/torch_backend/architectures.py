"""Loading Hugging Face encoders, and locating their modules in each supported family."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn import LayerNorm, Linear, ModuleList
from transformers import MODEL_MAPPING, AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel
from transformers.utils import CONFIG_NAME, cached_file, logging

PINNED_REVISIONS = {
    "FacebookAI/xlm-roberta-base": "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
    "FacebookAI/xlm-roberta-large": "c23d21b0620b635a76227c604d44e43a9f0ee389",
}
BERT_FAMILIES = ("bert", "camembert", "distilbert", "roberta", "xlm-roberta")
_BERT_MODULES = (
    *("attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense"),
    *("attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm"),
)
_DISTILBERT_MODULES = (
    *("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin"),
    *("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
)


class LayerModules(NamedTuple):
    query: Linear
    key: Linear
    value: Linear
    attention_output: Linear
    attention_norm: LayerNorm
    intermediate: Linear
    output: Linear
    output_norm: LayerNorm


class EncoderModules(NamedTuple):
    """The modules of a BERT-shaped encoder: post-norm, GELU, and absolute position embeddings."""

    embeddings: Any
    first_position: int  # RoBERTa counts positions from after its padding id
    layers: list[LayerModules]
    head_count: int

    def compute_position_table(self) -> Tensor:
        """Return (positions, width) in fp32: everything that is added to a word embedding."""
        table = self.embeddings.position_embeddings.weight[self.first_position :].float()
        token_types = getattr(self.embeddings, "token_type_embeddings", None)
        return table if token_types is None else table + token_types.weight[0]


def find_encoder_modules(encoder: Any) -> EncoderModules | None:
    """Return None for an encoder that is not BERT-shaped."""
    config = encoder.config
    is_distilbert = config.model_type == "distilbert"
    if config.model_type not in BERT_FAMILIES or (config.activation if is_distilbert else config.hidden_act) != "gelu":
        return None
    first_position = 0 if config.model_type in ("bert", "distilbert") else config.pad_token_id + 1
    stack = encoder.transformer.layer if is_distilbert else encoder.encoder.layer
    names = _DISTILBERT_MODULES if is_distilbert else _BERT_MODULES
    layers = [LayerModules(*map(layer.get_submodule, names)) for layer in stack]
    return EncoderModules(encoder.embeddings, first_position, layers, config.num_attention_heads)


def freeze_layers(encoder: PreTrainedModel, fraction: float) -> None:
    """Freeze the lowest `fraction` of the layers and the embeddings under them."""
    depth = encoder.config.num_hidden_layers
    if not (layer_count := int(fraction * depth)):
        return
    stacks = [module for module in encoder.modules() if isinstance(module, ModuleList) and len(module) == depth]
    if not stacks:
        raise ValueError(
            f"frozen={fraction} is not supported for {encoder.config.model_type} encoders, whose layers have no "
            "separate weights. Set components.ner.model.frozen=0."
        )
    lowest_trained = next(stacks[0][layer_count].parameters())
    for parameter in takewhile(lambda parameter: parameter is not lowest_trained, encoder.parameters()):
        parameter.requires_grad_(False)


def resolve_commit(name: str, revision: str | None) -> str | None:
    """Return the Hub commit of `revision`, which defaults to the pinned one or "main". A directory has none."""
    if Path(name).is_dir():
        return None
    config_file = cached_file(name, CONFIG_NAME, revision=revision or PINNED_REVISIONS.get(name))
    return Path(config_file).parent.name if config_file else revision  # the cache has a directory for each commit


def load_pretrained_encoder(name: str, *, revision: str | None, layer_count: int | None) -> tuple[Any, Any]:
    """Return the encoder, truncated to `layer_count` layers, and its `tokenizers` tokenizer."""
    with suppress_loading_logs():
        config = AutoConfig.from_pretrained(name, revision=revision)
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision).backend_tokenizer
    depth = config.num_hidden_layers
    if layer_count and layer_count < depth:
        for key in ("layer_types", "attention_window"):  # lists with one item for each layer
            if isinstance(values := getattr(config, key, None), list):
                setattr(config, key, values[:layer_count])
        config.num_hidden_layers = layer_count
    return _load_encoder(AutoModel, name, config=config, revision=revision), tokenizer


def restore_encoder(config_values: dict[str, Any], weights: dict[str, Tensor], **options: Any) -> Any:
    config = AutoConfig.for_model(**config_values)
    encoder_class: Any = MODEL_MAPPING[type(config)]
    if "add_pooling_layer" in inspect.signature(encoder_class).parameters:
        options["add_pooling_layer"] = False
    encoder, report = _load_encoder(
        encoder_class, None, config=config, state_dict=weights, output_loading_info=True, **options
    )
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
        raise ValueError(f"The saved encoder lacks {len(missing)} weights, such as {missing[0]}.")
    return encoder


def _load_encoder(encoder_class: Any, name: str | None, **options: Any) -> Any:
    """By default, transformers downloads compiled kernels from the Hub and runs them on a GPU."""
    with suppress_loading_logs():
        return encoder_class.from_pretrained(name, use_kernels=False, **options)


@contextmanager
def suppress_loading_logs() -> Iterator[None]:
    """Silence transformers' progress bar, and its report of unused pretraining weights."""
    verbosity, has_progress_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_progress_bar:
            logging.enable_progress_bar()
