"""Each system as a function from strings to entities. Imports are inside, since they count as loading."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

Entities = list[tuple[int, int, str]]
Tagger = Callable[[list[str], int], list[Entities]]  # takes a batch size, or 0 for the system's own
WINDOW, OVERLAP = 128, 32


def load_spacy(model: str, device: str, config: dict[str, Any]) -> Tagger:
    import spacy

    if device != "cpu":
        spacy.require_gpu()  # type: ignore[attr-defined]
    nlp = spacy.load(model, config=config)

    def tag(texts: list[str], batch_size: int) -> list[Entities]:
        docs = nlp.pipe(texts, batch_size=batch_size or None) if len(texts) > 1 else map(nlp, texts)
        return [[(entity.start_char, entity.end_char, entity.label_) for entity in doc.ents] for doc in docs]

    return tag


def load_hugging_face(model: str, device: str, config: dict[str, Any]) -> Tagger:
    from transformers import AutoTokenizer, pipeline

    tokenizer = AutoTokenizer.from_pretrained(model, model_max_length=WINDOW)
    options = {"aggregation_strategy": "first", "stride": OVERLAP, "dtype": "float32" if device == "cpu" else "float16"}
    run = pipeline("token-classification", model, tokenizer=tokenizer, device=device, **options)  # type: ignore[call-overload]

    def tag(texts: list[str], batch_size: int) -> list[Entities]:
        return [
            [(span["start"] + text[span["start"]].isspace(), span["end"], span["entity_group"]) for span in predicted]
            for text, predicted in zip(texts, run(texts, batch_size=batch_size or 1), strict=True)
        ]

    return tag


def load_onnx(model: str, device: str, config: dict[str, Any]) -> Tagger:
    import onnxruntime

    session = onnxruntime.InferenceSession(f"{model}/int8.onnx")
    return _create_window_tagger(model, lambda inputs: session.run(None, inputs)[0])


def load_openvino(model: str, device: str, config: dict[str, Any]) -> Tagger:
    import openvino

    request = openvino.Core().compile_model(f"{model}/int8.xml", "CPU", {"ENABLE_HYPER_THREADING": True})
    return _create_window_tagger(model, lambda inputs: request(inputs)[0])


def _create_window_tagger(model: str, compute_logits: Callable[[dict[str, Any]], Any]) -> Tagger:
    import numpy as np
    from tokenizers import Tokenizer

    settings = json.loads(Path(model, "config.json").read_text())
    tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.enable_truncation(WINDOW, stride=OVERLAP)

    def tag(texts: list[str], batch_size: int) -> list[Entities]:
        encodings = tokenizer.encode_batch(texts)
        windows = [
            (text_index, part)
            for text_index, encoding in enumerate(encodings)
            for part in (encoding, *encoding.overflowing)
        ]
        windows.sort(key=lambda window: len(window[1]))
        pieces: list[dict[tuple[int, int], tuple[int, str]]] = [{} for _ in texts]  # from the window with most context
        for first in range(0, len(windows), batch_size or 1):
            batch = windows[first : first + (batch_size or 1)]
            ids = np.full((len(batch), len(batch[-1][1])), settings["pad_token_id"])
            for row, (_, window) in zip(ids, batch, strict=True):
                row[: len(window)] = window.ids
            inputs = {"input_ids": ids, "attention_mask": (ids != settings["pad_token_id"]).astype(np.int64)}
            for (text_index, window), tags in zip(batch, compute_logits(inputs).argmax(-1).tolist(), strict=True):
                for index, span in enumerate(window.offsets[1:-1], start=1):
                    predicted = min(index, len(window) - index), settings["id2label"][str(tags[index])]
                    pieces[text_index][span] = max(predicted, pieces[text_index].get(span, predicted))
        return [_join_pieces(text, predicted) for text, predicted in zip(texts, pieces, strict=True)]

    return tag


_INSIDE_A_WORD = re.compile(r"[^\W\u3400-\u9fff]{2}")


def _join_pieces(text: str, pieces: dict[tuple[int, int], tuple[int, str]]) -> Entities:
    """A word takes the tag of its first piece."""
    entities: Entities = []
    label = ""
    for (start, end), (_, tag) in sorted(pieces.items()):
        start += text[start].isspace()
        continues = bool(start and _INSIDE_A_WORD.match(text, start - 1)) or tag == f"I-{label}"
        if start >= end or (continues and not label):
            continue
        if continues:
            entities[-1] = (entities[-1][0], end, label)
        elif label := tag[2:]:
            entities.append((start, end, label))
    return entities


LOADERS = {"spacy": load_spacy, "hugging_face": load_hugging_face, "onnx": load_onnx, "openvino": load_openvino}
