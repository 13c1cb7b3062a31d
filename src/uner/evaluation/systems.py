"""Any spaCy pipeline or Hugging Face token classifier, as a system to score."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import spacy
from spacy.language import Language

from uner.data.docbin import make_doc
from uner.data.sentence import Sentence, count_labels
from uner.data.tags import map_labels
from uner.errors import UnerError
from uner.evaluation.labels import LabelMapper
from uner.evaluation.predict import predict_sentences
from uner.pipelines import find_pipeline, load_pipeline
from uner.runtime.metrics import Entity


class System:
    """`model` is a spaCy package or directory, or a Hugging Face name or directory."""

    def __init__(self, model: str, gold_labels: Collection[str], label_map: Mapping[str, str] | None = None) -> None:
        self.nlp, self.annotator = _load_any_pipeline(model), f"model:{Path(model).name}"
        recognizers = [pipe for name, pipe in self.nlp.pipeline if "doc.ents" in self.nlp.get_pipe_meta(name).assigns]
        labels = {label for recognizer in recognizers for label in getattr(recognizer, "labels", ())}
        self.label_mapper = LabelMapper(labels, gold_labels, label_map or {})
        self.is_uner = [hasattr(pipe, "window_encoder") for _, pipe in self.nlp.pipeline] == [True]
        # Only uner's models list exactly their training corpora as sources.
        self.trained_on = [source["name"] for source in self.nlp.meta.get("sources", [])] if self.is_uner else []

    def predict_sentences(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        """Predict on gold tokens, and map the labels."""
        predicted = (predict_sentences if self.is_uner else _predict_separately)(self.nlp, sentences)
        return map_labels(predicted, {label: self.label_mapper.map_label(label) for label in count_labels(predicted)})


def _load_any_pipeline(model: str) -> Language:
    try:
        find_pipeline(model)
    except UnerError:
        if (Path(model) / "config.json").is_file() or (model.count("/") == 1 and not Path(model).parent.exists()):
            from uner.evaluation.huggingface import load_huggingface_pipeline

            return load_huggingface_pipeline(model)
        if model in spacy.util.get_installed_models():
            return spacy.load(model)
        raise UnerError(
            f"--model {model} is not an installed spaCy pipeline, a model directory or a Hugging Face OWNER/NAME. "
            "Install its wheel with pip."
        ) from None
    return load_pipeline(model)


def _predict_separately(nlp: Language, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Use one Doc for each sentence, since other pipelines may cross sentence boundaries or merge tokens."""
    docs = [make_doc(nlp.vocab, [sentence], annotated=False) for sentence in sentences]
    offsets = [[(token.idx, token.idx + len(token)) for token in doc] for doc in docs]
    predicted = []
    for sentence, word_offsets, doc in zip(sentences, offsets, nlp.pipe(docs), strict=True):
        starts, ends = zip(*word_offsets, strict=True)
        entities = (
            Entity(bisect_right(ends, span.start_char), bisect_left(starts, span.end_char), span.label_)
            for span in doc.ents
        )
        predicted.append(replace(sentence, entities=tuple(entities)))
    return predicted
