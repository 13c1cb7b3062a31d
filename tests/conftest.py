"""A tiny encoder, a pipeline trained on a few names, and workspaces with the bundled sample."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path
from random import Random

import pytest
import spacy
import torch
from hypothesis import settings
from spacy.training import Example
from thinc.api import Adam
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    PreTrainedTokenizerFast,
    XLMRobertaConfig,
    XLMRobertaModel,
)

from uner.data.reader import read_annotated
from uner.quantization.onnx_export import export_onnx_graph
from uner.runtime.onnx_sessions import OnnxSessionPool
from uner.runtime.paragraphs import extract_paragraphs
from uner.workflow.catalogue import load_catalogue
from uner.workflow.convert import convert_fetched
from uner.workflow.fetch import fetch_corpora
from uner.workflow.workspace import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "corpus" / "sample"
NAMES = {
    "Angela Merkel": "PER",
    "José Martí": "PER",
    "Siemens": "ORG",
    "Paris": "LOC",
    "São Paulo": "LOC",
    "北京": "LOC",
    "東京": "LOC",
    "กรุงเทพ": "LOC",
}
FILLERS = ["we", "met", "in", "and", "then", "visited", "with", "today", ",", ".", "(", ")", "xxxxxxxxxxxx"]
UNSPACED_FILLERS = ["我", "住", "在", "去", "了", "に", "行く", "ไป"]


@pytest.fixture(scope="session", autouse=True)
def use_project_directory():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        yield


@pytest.fixture(scope="session", autouse=True)
def gpu_environment():
    """Tests run on the CPU. This is the environment for a process that should see the GPU, and not the Hub."""
    outer = {**os.environ, "HF_HUB_OFFLINE": "1"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setattr("torch.cuda.is_available", lambda: False)  # this process has already found it
        yield outer


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """XLM-R's shape and kind of tokenizer, with random weights. The piece 在北 crosses an entity boundary."""
    words = Counter(word for file in SAMPLE.glob("*train.iob2") for each in read_annotated(file) for word in each.words)
    vocabulary_words = " ".join([*NAMES, *FILLERS, *UNSPACED_FILLERS]).split()
    pieces = {
        "▁",
        "在北",
        *"".join([*words, *vocabulary_words]),
        *(f"▁{word}" for word in [*words, *vocabulary_words] if word[0] < "\u0e00"),
    }
    vocabulary = [(piece, -1.0) for piece in ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)]]
    tokenizer = Tokenizer(models.Unigram(vocabulary, unk_id=3))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    directory = tmp_path_factory.mktemp("encoder") / "tiny"
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(directory)
    torch.manual_seed(0)
    shape = {"hidden_size": 64, "num_hidden_layers": 6, "num_attention_heads": 2, "intermediate_size": 64}
    encoder = XLMRobertaModel(XLMRobertaConfig(vocab_size=len(vocabulary), max_position_embeddings=514, **shape))
    embeddings = encoder.embeddings.word_embeddings.weight.data.normal_(std=0.2)  # words matter more than positions
    embeddings[[piece.lstrip("▁").istitle() for piece, _ in vocabulary], :8] += 0.5  # all its "pretraining"
    encoder.save_pretrained(directory)
    return directory


def make_training_example(nlp, random):
    unspaced = random.random() < 0.4
    names = [name for name in NAMES if (name[0] >= "\u0e00") == unspaced]
    text, entities = "", []
    for _ in range(random.choice([1, 3, 8, 20, 50])):
        text += random.choice(UNSPACED_FILLERS if unspaced else FILLERS) + " " * (not unspaced)
        if random.random() < 0.4:
            name = random.choice(names)
            entities.append((len(text), len(text) + len(name), NAMES[name]))
            text += name + ("" if unspaced else random.choice([" ", " ", ". ", ", "]))
    return Example.from_dict(nlp.make_doc(text), {"entities": entities})


@pytest.fixture(scope="session")
def create_pipeline():
    def create(encoder, **model):
        nlp = spacy.blank("xx", config={"nlp": {"tokenizer": {"@tokenizers": "uner.Tokenizer.v1"}}})
        nlp.add_pipe("uner_ner", "ner", config={"model": {"name": str(encoder), **model}})
        nlp.initialize()
        return nlp

    return create


@pytest.fixture
def save_random_encoder(tiny_encoder, tmp_path):
    """Saves an encoder of any family. Its norms have outlier channels, as XLM-R's do."""

    def save(family, depth=2):
        tokenizer, directory = AutoTokenizer.from_pretrained(tiny_encoder), tmp_path / family
        tokenizer.save_pretrained(directory)
        shape = {"hidden_size": 64, "num_hidden_layers": depth, "num_attention_heads": 4}
        shape["hidden_dim" if family == "distilbert" else "intermediate_size"] = 96
        torch.manual_seed(0)
        options = {"vocab_size": len(tokenizer), "pad_token_id": 1, "initializer_range": 0.1}
        encoder = AutoModel.from_config(AutoConfig.for_model(family, **options, **shape))
        for name, weight in encoder.named_parameters():
            if name.endswith("bias"):
                weight.data.normal_(std=0.2)
                weight.data[0] += 40 / depth**2 * ("norm" in name.lower())  # each outlier attenuates the signal
        encoder.save_pretrained(directory)
        return directory

    return save


@pytest.fixture
def create_random_pipeline(create_pipeline, save_random_encoder):
    def create(family, depth=2, **model):
        nlp = create_pipeline(save_random_encoder(family, depth), **model)
        nlp.get_pipe("ner").backend.classifier.move_to_device(
            torch.device("cpu"), torch.float32
        ).head.weight.data.normal_()
        return nlp

    return create


@pytest.fixture(scope="session")
def quantize_pipeline():
    def quantize(nlp, texts):
        ner = nlp.get_pipe("ner")
        paragraphs = [paragraph for text in texts for paragraph in extract_paragraphs(nlp.make_doc(text))]
        graph = export_onnx_graph(ner.backend, ner.window_encoder.encode_paragraphs(paragraphs))
        ner.backend.sessions = OnnxSessionPool(graph, ner.backend.embeddings)

    return quantize


@pytest.fixture(scope="session")
def train_tiny_model(tiny_encoder, create_pipeline, quantize_pipeline, tmp_path_factory):
    def train(**model):
        torch.manual_seed(0)
        nlp, random, optimizer = create_pipeline(tiny_encoder, **model), Random(0), Adam(2e-3)
        for _ in range(200):
            nlp.update([make_training_example(nlp, random) for _ in range(8)], sgd=optimizer)
        quantize_pipeline(nlp, [make_training_example(nlp, random).text for _ in range(200)])
        nlp.to_disk(directory := tmp_path_factory.mktemp("model"))
        return directory

    return train


@pytest.fixture(scope="session")
def trained_directory(train_tiny_model):
    return train_tiny_model(layers=1)


@pytest.fixture(scope="session")
def pruned_model_directory(train_tiny_model):
    return train_tiny_model(layers=5, halt_after=1, drop_after=2)


@pytest.fixture(scope="session")
def model_directory(trained_directory):
    return trained_directory


@pytest.fixture(scope="session")
def nlp(model_directory):
    return spacy.load(model_directory)


@pytest.fixture(scope="session")
def catalogue():
    return load_catalogue(SAMPLE / "catalogue.toml")


@pytest.fixture(scope="session")
def converted_sample(catalogue, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("sample"))
    fetch_corpora(catalogue, workspace, source=None)
    convert_fetched(workspace)
    return workspace


@pytest.fixture
def workspace(converted_sample, tmp_path):
    return Workspace(shutil.copytree(converted_sample.root, tmp_path / "work"))


@pytest.fixture
def short_spacy_run(tiny_encoder, workspace):
    """Overrides with which `spacy train` learns a little from the sample."""
    return {
        **{f"paths.{split}": str(workspace.docbins) for split in ("train", "dev")},
        **{"components.ner.model.name": str(tiny_encoder), "components.ner.model.layers": 1},
        **{"training.max_steps": 60, "training.eval_frequency": 60, "recipe.joint.learn_rate": 0.002},
    }


@pytest.fixture
def uner(monkeypatch, capsys):
    """Run the command line in this process. Returns what it printed; a failure raises SystemExit."""
    from uner.cli import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["uner", *map(str, arguments)])
        try:
            main()
        except SystemExit as exit:
            if exit.code:
                raise
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed

    return run
