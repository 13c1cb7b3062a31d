"""Exporting a uner model's weights for each peer, so that all run the same encoder."""

import shutil
from pathlib import Path
from random import Random

import numpy as np
import torch
from spacy.util import fix_random_seed, minibatch
from thinc.api import Adam
from tokenizers import Tokenizer
from transformers import AutoModelForTokenClassification, AutoTokenizer

from baseline import create_baseline_pipeline, read_training_sentences
from uner.training.corpus import make_example

CALIBRATION_SENTENCES = 100
HEAD_SENTENCES, HEAD_EPOCHS = 2000, 6


def write_onnx(hugging_face: Path, output_directory: Path) -> None:
    """Export and quantize as ONNX Runtime's own guide does."""
    from onnxruntime.quantization import quantize_dynamic

    peer = AutoModelForTokenClassification.from_pretrained(hugging_face, attn_implementation="eager")
    tokenizer = AutoTokenizer.from_pretrained(hugging_face)
    example = tokenizer(["A short one.", "And a somewhat longer one."], padding=True, return_tensors="pt")
    names = ["input_ids", "attention_mask", "logits"]
    output_directory.mkdir()
    torch.onnx.export(
        peer,
        (example["input_ids"], example["attention_mask"]),
        output_directory / "float.onnx",
        input_names=names[:2],
        output_names=names[2:],
        dynamic_axes={name: {0: "texts", 1: "pieces"} for name in names},
        dynamo=False,
    )
    quantize_dynamic(output_directory / "float.onnx", output_directory / "int8.onnx", per_channel=True)
    tokenizer.backend_tokenizer.save(str(output_directory / "tokenizer.json"))
    peer.config.save_pretrained(output_directory)


def write_openvino(onnx: Path, output_directory: Path, *, docbins: Path) -> None:
    """Quantize statically with NNCF's transformer preset, as OpenVINO's guide does."""
    import nncf
    import openvino

    tokenizer = Tokenizer.from_file(str(onnx / "tokenizer.json"))
    sentences = Random(0).sample(read_training_sentences(docbins), CALIBRATION_SENTENCES)
    piece_ids = [np.array([tokenizer.encode(sentence.text).ids]) for sentence in sentences]
    dataset = nncf.Dataset([{"input_ids": ids, "attention_mask": np.ones_like(ids)} for ids in piece_ids])
    model = openvino.Core().read_model(onnx / "float.onnx")
    model = nncf.quantize(model, dataset, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(piece_ids))
    shutil.copytree(onnx, output_directory, ignore=shutil.ignore_patterns("*.onnx"))
    openvino.save_model(model, output_directory / "int8.xml")


def write_baseline(hugging_face: Path, output_directory: Path, *, docbins: Path, device: str) -> None:
    """spaCy's `ner` cannot take our head, so it learns its own briefly, on the encoder's fixed output."""
    fix_random_seed(0)
    nlp, random = create_baseline_pipeline(str(hugging_face), device=device), Random(0)
    sentences = random.sample(read_training_sentences(docbins), HEAD_SENTENCES)
    examples = [
        make_example(nlp, [sentence], is_raw_text=False)
        for sentence in sorted(sentences, key=lambda sentence: len(sentence.text))
    ]
    optimizer = nlp.initialize(lambda: examples[::20], sgd=Adam(2e-3))
    transformer, ner = (component for _, component in nlp.pipeline)
    list(transformer.pipe((example.predicted for example in examples), batch_size=32))  # type: ignore[attr-defined]
    for _ in range(HEAD_EPOCHS):
        random.shuffle(examples)
        for batch in minibatch(examples, 16):
            ner.update(batch, sgd=optimizer)  # type: ignore[attr-defined]
    nlp.to_disk(output_directory)
