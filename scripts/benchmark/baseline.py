"""The baseline: spacy-transformers with spaCy's `ner`, as spaCy's quickstart configures them."""

from pathlib import Path

import spacy
from spacy.language import Language
from thinc.api import require_gpu, set_gpu_allocator

from uner.data.sentence import Sentence
from uner.training.files import read_corpora

CORPORA = ("da_ddt", "en_ewt", "hr_set", "pt_bosque", "sk_snk")
BATCH_SIZES = {"cpu": (64,), "cuda": (64, 256, 512)}  # in sentences


def require_device(device: str) -> None:
    if device != "cpu":
        set_gpu_allocator("pytorch")
        require_gpu()


def list_training_files(docbin_directory: Path) -> list[str]:
    return [str(docbin_directory / f"{corpus}-ud-train.spacy") for corpus in CORPORA]


def read_training_sentences(docbin_directory: Path) -> list[Sentence]:
    corpora = read_corpora(list_training_files(docbin_directory), "train")
    return [sentence for corpus in corpora for sentence in corpus.sentences]


def create_baseline_pipeline(encoder: str, *, layer_count: int | None = None, device: str) -> Language:
    nlp = spacy.blank("xx", config={"nlp": {"batch_size": BATCH_SIZES[device][0]}})
    transformer = {
        "name": encoder,
        "transformer_config": {"num_hidden_layers": layer_count} if layer_count else {},
        "get_spans": {"@span_getters": "spacy-transformers.strided_spans.v1", "window": 128, "stride": 96},
        "mixed_precision": device != "cpu",
    }
    listener = {"@architectures": "spacy-transformers.TransformerListener.v1", "pooling": {"@layers": "reduce_mean.v1"}}
    parser = {"state_type": "ner", "extra_state_tokens": False, "hidden_width": 64, "maxout_pieces": 2}
    ner = {"@architectures": "spacy.TransitionBasedParser.v2", **parser, "use_upper": False, "tok2vec": listener}
    nlp.add_pipe("transformer", config={"model": transformer, "max_batch_items": 4096 if device == "cpu" else 32768})
    nlp.add_pipe("ner", config={"model": ner})
    return nlp
