"""Exports a trained model as a Hugging Face token-classification directory."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import spacy
import torch
from tokenizers import Tokenizer
from transformers import AutoModelForTokenClassification, PreTrainedTokenizerFast

from uner.errors import UnerError
from uner.integrity import verify_weights
from uner.packaging.card import render_packaged_card
from uner.pipelines import find_pipeline
from uner.runtime.component import TransformerEntityRecognizer, get_recognizer
from uner.runtime.files import ENCODER_FILE
from uner.runtime.torch_backend.architectures import suppress_loading_logs
from uner.runtime.windows import INTRA_PIECE_POSITION_COUNT, WHOLE
from uner.storage import StrPath, write_atomically


def export_model(model: StrPath, output_directory: StrPath) -> Path:
    """Write the encoder, the whole-piece classifier and the tokenizer of `model`, in fp32. It needs no network."""
    directory, output = find_pipeline(str(model)), Path(output_directory).resolve()
    if output.exists() and (not output.is_dir() or any(output.iterdir()) or output == Path.cwd()):
        raise UnerError(f"--output {output_directory} exists. Pass a new directory.")
    if not (directory / "ner" / ENCODER_FILE).is_file():
        raise UnerError(f"{model} has no ner/{ENCODER_FILE}. Pass a full uner pipeline, not a lite one.")
    verify_weights(directory)
    nlp = spacy.load(directory, config={"components.ner.model.precision": "fp32"})
    recognizer = get_recognizer(nlp)
    classifier = _build_classifier(recognizer)
    with write_atomically(output) as partial, suppress_loading_logs():
        classifier.save_pretrained(partial)
        _build_tokenizer(recognizer).save_pretrained(partial)
        card = render_packaged_card(
            "export_card.md.jinja", meta=nlp.meta, labels=list(recognizer.labels), window=recognizer.window
        )
        (partial / "README.md").write_text(card, encoding="utf-8")
    return output


def _build_classifier(recognizer: TransformerEntityRecognizer) -> Any:
    source, embeddings = recognizer.torch_backend.classifier, recognizer.torch_backend.embeddings
    config = deepcopy(source.encoder.config)
    config.id2label = dict(enumerate(["O", *(f"{prefix}-{label}" for label in recognizer.labels for prefix in "BI")]))
    config.label2id = {tag: index for index, tag in config.id2label.items()}
    words = {f"{source.embeddings_path}.weight": torch.from_numpy(embeddings["codes"] * embeddings["scales"])}
    head = {
        f"classifier.{name}": weight.unflatten(0, (INTRA_PIECE_POSITION_COUNT, -1))[WHOLE]
        for name, weight in source.head.state_dict().items()
    }
    try:
        target = AutoModelForTokenClassification.from_config(config, dtype=torch.float32)
        encoder = {
            f"{target.base_model_prefix}.{name}": weight
            for name, weight in (source.encoder.state_dict() | words).items()
        }
        target.load_state_dict(encoder | head)
    except (ValueError, RuntimeError) as error:
        raise UnerError(
            f"transformers has no linear token classifier for {config.model_type} encoders: {error}"
        ) from error
    return target


def _build_tokenizer(recognizer: TransformerEntityRecognizer) -> Any:
    classifier, windows = recognizer.torch_backend.classifier, recognizer.window_encoder
    config, tokenizer = classifier.encoder.config, windows.tokenizer
    special_ids = {
        "pad_token": [config.pad_token_id or 0],
        "cls_token": windows.prefix_ids,
        "sep_token": windows.suffix_ids,
    }
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(tokenizer.to_str()),
        model_max_length=classifier.max_window or recognizer.window,
        **{name: tokenizer.id_to_token(ids[0]) for name, ids in special_ids.items() if ids},
    )
