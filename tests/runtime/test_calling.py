"""Every way of calling the pipeline gives the same entities."""

import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy
from spacy import displacy
from spacy.cli.evaluate import evaluate
from spacy.tokens import Doc, DocBin, Span

from uner.runtime import threads

TEXT = "we met Angela Merkel in Paris"
TEXTS = [TEXT, "", "我住在北京", " \n", "we visited Siemens and " * 60, "😀", "then São Paulo\n\nwith José Martí"] * 3


def get_spans(docs):
    return [[(entity.start_char, entity.end_char, entity.label_) for entity in doc.ents] for doc in docs]


def get_scores(docs):
    return [entity._.score for doc in docs for entity in doc.ents]


@pytest.fixture(scope="module")
def expected(nlp):
    docs = [nlp(text) for text in TEXTS]
    assert [len(doc.ents) for doc in docs[:7]] == [2, 0, 1, 0, 60, 0, 2]
    return docs


def assert_same(docs, expected):
    docs = list(docs)
    assert get_spans(docs) == get_spans(expected)
    assert get_scores(docs) == pytest.approx(get_scores(expected), abs=0.01)


@pytest.mark.parametrize("batch_size", [1, 2, 1000])
def test_batches(nlp, expected, batch_size):
    assert_same(nlp.pipe(TEXTS, batch_size=batch_size), expected)


def test_batch_without_visible_tokens(nlp):
    assert [(doc.text, doc.ents) for doc in nlp.pipe(["", " ", "."])] == [("", ()), (" ", ()), (".", ())]


def test_four_threads(nlp, expected):
    with ThreadPoolExecutor(4) as pool:
        assert_same(pool.map(nlp, TEXTS * 5), expected * 5)


TWO_PROCESSES = """
import json, multiprocessing, os, sys, spacy, torch
torch.set_num_threads(2)
os.environ["OMP_NUM_THREADS"] = "2"
nlp, texts = spacy.load(sys.argv[1]), json.loads(sys.argv[2])
list(nlp.pipe(texts * 10))
nlp(texts[0])
if not os.fork():  # as a server's worker does, which then exits in the ordinary way
    sys.exit(len(nlp(texts[0]).ents))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 2
for method in ("fork", "forkserver", "spawn"):
    multiprocessing.set_start_method(method, force=True)
    print(json.dumps([doc.to_bytes().hex() for doc in list(nlp.pipe(texts, n_process=2, batch_size=4))]))
"""


def test_multiprocessing_after_parent_prediction(nlp, model_directory, expected):
    command = [sys.executable, "-c", TWO_PROCESSES, model_directory, json.dumps(TEXTS)]
    output = subprocess.check_output(command, timeout=120).splitlines()
    assert len(output) == 3
    for line in output:
        assert_same([Doc(nlp.vocab).from_bytes(bytes.fromhex(doc)) for doc in json.loads(line)], expected)


IN_WORKERS = """
import multiprocessing, operator
from uner.runtime.onnx_backend import OnnxBackend
print(OnnxBackend().is_in_worker)
for method in ("fork", "forkserver", "spawn"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        print(pool.apply(operator.attrgetter("is_in_worker"), [OnnxBackend()]))
"""


def test_worker_is_detected_for_each_start_method():
    output = subprocess.check_output([sys.executable, "-c", IN_WORKERS], text=True, timeout=120)
    assert output.split() == ["False", "True", "True", "True"]


def test_pretokenized_doc_keeps_tokens_and_sentences(nlp):
    words = ["we met", "Angela", "Merkel", "in", "São Paulo"]
    doc = nlp(Doc(nlp.vocab, words=words))
    assert ([token.text for token in doc], [entity.text for entity in doc.ents]) == (
        words,
        ["Angela Merkel", "São Paulo"],
    )
    doc = nlp(Doc(nlp.vocab, words=words, sent_starts=[True, False, True, False, False]))
    assert doc.ents[0].text == "Angela"


@pytest.mark.parametrize(
    ("language", "text", "name"),
    [
        ("de", "we visited Paris", "Paris"),
        ("zh", "we visited São Paulo today", "São Paulo"),
        ("zh", "我住在北京", "北京"),
    ],
)
def test_sourced_into_another_language(model_directory, tmp_path, language, text, name):
    other = spacy.blank(language)
    other.add_pipe("ner", source=spacy.load(model_directory))
    other.to_disk(tmp_path)
    for pipeline in (other, spacy.load(tmp_path)):
        assert [(entity.text, entity.label_) for entity in pipeline(text).ents] == [(name, "LOC")]


def test_preset_entities_are_retained(model_directory):
    nlp = spacy.load(model_directory)
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "BOSS", "pattern": "Angela Merkel", "id": "am"}])
    boss, paris = nlp(TEXT).ents
    assert (boss.text, boss.label_, boss.id_, boss._.score) == ("Angela Merkel", "BOSS", "am", None)
    assert (paris.text, paris.label_) == ("Paris", "LOC")


def test_preset_entity_on_markup_is_retained(nlp):
    doc = nlp.make_doc("we met Angela * Merkel")
    doc.ents = [Span(doc, 3, 4, "STAR")]
    assert ("*", "STAR") in [(entity.text, entity.label_) for entity in nlp(doc).ents]


def test_disk_bytes_and_pickle(nlp, expected, tmp_path):
    nlp.to_disk(tmp_path)
    from_bytes = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    for copy in (spacy.load(tmp_path), from_bytes, pickle.loads(pickle.dumps(nlp))):
        assert copy.pipe_names == ["ner"]
        assert get_scores(map(copy, TEXTS)) == get_scores(expected)


def test_loading_uses_no_pickle_or_temporary_directory(model_directory, monkeypatch):
    for name in ("pickle.load", "pickle.loads", "pickle.Unpickler", "torch.load", "tempfile.mkdtemp"):
        monkeypatch.setattr(name, None)
    assert len(spacy.load(model_directory)(TEXT).ents) == 2
    assert {file.suffix for file in (model_directory / "ner").iterdir()} == {".json", ".safetensors", ".onnx"}


def test_newer_format_is_refused(model_directory, tmp_path):
    settings = shutil.copytree(model_directory, tmp_path / "model") / "ner/component.json"
    settings.write_text(settings.read_text().replace('"format": 2', '"format": 3'))
    with pytest.raises(ValueError, match="format 3"):
        spacy.load(tmp_path / "model")


def test_docbin_stores_scores_and_no_tensors(nlp, expected):
    stored = DocBin(docs=expected, store_user_data=True).to_bytes()
    assert_same(DocBin().from_bytes(stored).get_docs(nlp.vocab), expected)
    assert {type(value) for doc in expected for value in doc.user_data.values()} == {float}
    assert not any(doc.tensor.size for doc in expected)


def test_displacy(nlp):
    assert displacy.render(nlp(TEXT), style="ent").count("<mark") == 2


def test_spacy_evaluate(nlp, model_directory, tmp_path):
    gold = Doc(nlp.vocab, words=["我", "住", "在", "北京了"], spaces=[False] * 4, ents=["O", "O", "O", "B-LOC"])
    DocBin(docs=[nlp(TEXT), gold]).to_disk(tmp_path / "gold.spacy")
    result = evaluate(str(model_directory), tmp_path / "gold.spacy", silent=False)
    assert result["ents_f"] == pytest.approx(2 / 3)  # 北京 earns nothing for the gold token 北京了


def test_prefer_gpu_sets_backend_device(trained_directory):
    try:
        on_gpu = spacy.prefer_gpu()
        nlp = spacy.load(trained_directory)
    finally:
        spacy.require_cpu()
    assert (nlp.get_pipe("ner").backend.device.type != "cpu") == on_gpu
    assert len(nlp(TEXT).ents) == 2


def test_all_precisions_agree(trained_directory, expected):
    for precision in ("fp32", "bf16"):
        nlp = spacy.load(trained_directory, config={"components.ner.model.precision": precision})
        assert_same(nlp.pipe(TEXTS), expected)


def test_threshold_filters_low_scores(nlp, model_directory):
    lower, higher = sorted(nlp(TEXT).ents, key=lambda entity: entity._.score)
    strict = spacy.load(model_directory, config={"components.ner.threshold": (lower._.score + higher._.score) / 2})
    assert [entity.text for entity in strict(TEXT).ents] == [higher.text]
    assert 0.5 < lower._.score < higher._.score <= 1


def test_pipe_bounds_batches_by_token_count(nlp, monkeypatch):
    monkeypatch.setattr("uner.runtime.component.MAX_BATCH_TOKENS", 10)
    texts = iter([TEXT] * 50)
    assert len(next(nlp.pipe(texts)).ents) == 2
    assert len(list(texts)) == 48


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_thread_count_follows_cpu_quota(files, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    monkeypatch.setattr(threads, "CGROUP_DIRECTORY", tmp_path)
    assert threads.count_available_threads() == expected
