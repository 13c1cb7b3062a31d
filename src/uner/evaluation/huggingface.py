"""Wraps a Hugging Face token classifier as a spaCy pipeline."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import spacy
import torch
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import minibatch
from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer

from uner.data.blocks import Word
from uner.data.tags import decode_entities, parse_tag
from uner.data.textfile import TextFile
from uner.device import select_device
from uner.errors import UnerError
from uner.runtime.torch_backend.architectures import suppress_loading_logs

MAX_WINDOW_PIECES = 512
BATCH_SIZE = 16


class HuggingFaceRecognizer:
    """Gives the model pre-split words, and reads each word's tag from its first piece, as such models are trained."""

    def __init__(self, model: str) -> None:
        with suppress_loading_logs():
            config = AutoConfig.from_pretrained(model, trust_remote_code=False)
            if not any(name.endswith("ForTokenClassification") for name in config.architectures or ()):
                raise UnerError(
                    f"--model {model} is not a token classifier: its architectures are {config.architectures}."
                )
            self.tokenizer = AutoTokenizer.from_pretrained(model, add_prefix_space=True, trust_remote_code=False)
            self.model = AutoModelForTokenClassification.from_pretrained(
                model, trust_remote_code=False, use_kernels=False
            )
        self.model.to(select_device()).eval()
        self.file = TextFile(Path(model))
        # A tag without a prefix belongs to the IO scheme.
        self.tags = {index: tag if parse_tag(tag) else f"I-{tag}" for index, tag in config.id2label.items()}
        self.labels = sorted({parsed[1] for tag in self.tags.values() if (parsed := parse_tag(tag))} - {""})
        position_count = getattr(config, "max_position_embeddings", MAX_WINDOW_PIECES) - 2  # RoBERTa reserves two
        self.window = min(self.tokenizer.model_max_length, position_count, MAX_WINDOW_PIECES)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        for group in minibatch(docs, batch_size):
            for batch in minibatch(sorted(group, key=len), BATCH_SIZE):
                self._set_entities(batch)
            yield from group

    def _set_entities(self, docs: list[Doc]) -> None:
        tokens = [[token for token in doc if not token.is_space] for doc in docs]
        doc_tags = self._predict_tags([[token.text for token in words] or [""] for words in tokens])
        for doc, words, tags in zip(docs, tokens, doc_tags, strict=True):
            entities = decode_entities(self.file, [Word(0, "", tag) for tag in tags])
            doc.set_ents([Span(doc, words[start].i, words[end - 1].i + 1, label) for start, end, label in entities])

    @torch.inference_mode()
    def _predict_tags(self, sentences: list[list[str]]) -> list[list[str]]:
        """A long sentence has overlapping windows. A word's tag comes from the one in which it has most context."""
        encoding = self.tokenizer(
            sentences,
            is_split_into_words=True,
            truncation=True,
            max_length=self.window,
            stride=self.window // 4,
            return_overflowing_tokens=True,
            padding=True,
            return_tensors="pt",
        )
        sentence_indices = encoding.pop("overflow_to_sample_mapping").tolist()
        tag_ids = self.model(**encoding.to(self.model.device)).logits.argmax(-1).tolist()
        best = [[(-1, "O")] * len(words) for words in sentences]  # each word's context length and tag
        for row, sentence_index in enumerate(sentence_indices):
            word_ids, candidates = encoding.word_ids(row), best[sentence_index]
            first_pieces = {word: piece for piece, word in reversed(list(enumerate(word_ids))) if word is not None}
            for word, piece in first_pieces.items():
                if (context_length := min(piece, self.window - piece)) > candidates[word][0]:
                    candidates[word] = context_length, self.tags[tag_ids[row][piece]]
        return [[tag for _, tag in candidates] for candidates in best]


@Language.factory("uner_huggingface", assigns=["doc.ents"])
def _create_recognizer(nlp: Language, name: str, model: str) -> HuggingFaceRecognizer:
    return HuggingFaceRecognizer(model)


def load_huggingface_pipeline(model: str) -> Language:
    """`model` is a directory or a Hub name. Raw text is split into words by uner's tokenizer."""
    nlp = spacy.blank("xx", config={"nlp": {"tokenizer": {"@tokenizers": "uner.Tokenizer.v1"}}})
    try:
        nlp.add_pipe("uner_huggingface", config={"model": model})
    except (OSError, ValueError) as error:
        raise UnerError(f"--model {model} is neither a spaCy pipeline nor a Hugging Face model: {error}") from error
    return nlp
