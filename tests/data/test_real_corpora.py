"""These run when UNER_DATA names a directory of clones, with a files.tsv that lists their pins and counts."""

import csv
import os
from pathlib import Path

import pytest
from spacy.tokens import DocBin
from spacy.vocab import Vocab

from uner.analysis.parallel import compute_parallel_agreement
from uner.analysis.propn import compute_propn_overlap
from uner.analysis.published import load_published_figures
from uner.data.reader import read_annotated
from uner.data.treebank import project_entities
from uner.workflow.catalogue import load_catalogue
from uner.workflow.convert import convert_fetched
from uner.workflow.fetch import fetch_corpora
from uner.workflow.workspace import Workspace

pytestmark = pytest.mark.skipif(not os.environ.get("UNER_DATA"), reason="UNER_DATA is not set")
DATA = Path(os.environ.get("UNER_DATA", "")).resolve()


@pytest.fixture(scope="module")
def real_catalogue():
    return load_catalogue(Path("corpus/catalogue.toml"))


@pytest.fixture(scope="module")
def manifest_rows():
    if not (DATA / "files.tsv").exists():
        pytest.skip("UNER_DATA has no files.tsv")
    return list(csv.DictReader((DATA / "files.tsv").read_text().splitlines(), delimiter="\t"))


def test_catalogue_matches_manifest(real_catalogue, manifest_rows):
    files = [
        file
        for corpus in real_catalogue.corpora.values()
        for file in [*corpus.labels.values(), *corpus.treebank.values()]
    ]
    assert {(file.repository, file.commit, file.file, file.sha256 or "") for file in files} == {
        (row["repository"], row["commit"] or "HEAD", row["file"], row["upstream_sha256"]) for row in manifest_rows
    }
    assert len(real_catalogue.corpora) == 32


def test_docbin_counts_match_manifest(real_catalogue, manifest_rows, tmp_path):
    fetch_corpora(real_catalogue, Workspace(tmp_path), source=DATA)
    convert_fetched(Workspace(tmp_path))
    vocab, counts = Vocab(), {}
    for path in Workspace(tmp_path).docbins.glob("*.spacy"):
        docs = list(DocBin().from_disk(path).get_docs(vocab))
        counts[path.stem] = [
            sum(len(list(doc.sents)) for doc in docs),
            sum(map(len, docs)),
            sum(len(doc.ents) for doc in docs),
        ]
    assert counts == {
        Path(row["file"]).stem: [int(row[name]) for name in ("sentences", "words", "entities")]
        for row in manifest_rows
        if row["entities"]
    }


def test_treebanks_match_all_but_three_test_sentences(real_catalogue):
    missing = {
        name: len(
            project_entities(read_annotated(DATA / corpus.labels["test"].path), DATA / corpus.treebank["test"].path)[1]
        )
        for name, corpus in real_catalogue.corpora.items()
        if "test" in corpus.treebank
    }
    assert {name: count for name, count in missing.items() if count} == {"he_htb": 3}


@pytest.mark.parametrize(("name", "published"), [("core", 84.4), ("in-language", 87.9), ("record", 91.0)])
def test_published_means(real_catalogue, name, published):
    mean = real_catalogue.means[name]
    scores = [real_catalogue.corpora[corpus].published[mean.published] for corpus in mean.corpora]
    assert round(100 * sum(scores) / len(scores), 1) == published


def get_test_files(corpus):
    return DATA / corpus.labels["test"].path, DATA / corpus.treebank["test"].path


def test_propn_overlap_matches_paper_except_four_sets(real_catalogue):
    published = {
        name: figures["propn"]["test"] for name in real_catalogue.corpora if (figures := load_published_figures(name))
    }
    measured = {name: compute_propn_overlap(*get_test_files(real_catalogue.corpora[name])) for name in published}
    different = [
        name for name in published if any(abs(measured[name][key] - published[name][key]) > 0.001 for key in "pf")
    ]
    assert (len(published), different) == (19, ["da_ddt", "hr_set", "sr_set", "tl_trg"])


def test_chinese_pud_agreement_by_id_and_by_position(real_catalogue):
    corpora = {
        code: get_test_files(real_catalogue.corpora[f"{code}_pud"]) for code in ("de", "en", "pt", "ru", "sv", "zh")
    }
    fractions = [
        compute_parallel_agreement(corpora, by_position=by_position)["with_the_others"]["number"]["zh"]
        for by_position in (False, True)
    ]
    assert fractions == pytest.approx([0.720, 0.501], abs=0.001)
