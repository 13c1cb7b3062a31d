"""The training corpora, licence and size of each model."""

from dataclasses import replace

import pytest
import torch

from uner.errors import UnerError
from uner.packaging.licence import join_licences
from uner.workflow.catalogue import load_catalogue
from uner.workflow.jobs import plan_jobs, plan_single_corpus_jobs
from uner.workflow.size import resolve_model_size
from uner.workflow.workspace import Workspace


def build_manifest(catalogue, *, has_optional=True):
    corpora = catalogue.corpora.items()
    return {"corpora": {name: corpus.labels for name, corpus in corpora if has_optional or not corpus.optional}}


def plan_by_language(catalogue=None, *, languages="all", noncommercial=False, has_optional=True):
    catalogue = catalogue or load_catalogue()
    manifest = build_manifest(catalogue, has_optional=has_optional)
    return {
        job.language: job for job in plan_jobs(catalogue, manifest, languages=languages, noncommercial=noncommercial)
    }


def get_names(corpora):
    return {corpus.name for corpus in corpora}


def test_noncommercial_corpus_is_used_only_without_alternative():
    jobs = plan_by_language()
    assert " ".join(jobs) == "xx da en he hr nb nn pt qaf sk sr sv zh"
    assert not get_names([*jobs["xx"].train, *jobs["xx"].dev]) & {"he_htb", "sv_lines"}
    assert (get_names(jobs["sv"].train), get_names(jobs["he"].train)) == ({"sv_talbanken"}, {"he_htb"})
    assert join_licences(corpus.licence for corpus in jobs["xx"].train) == "CC-BY-SA-4.0"


def test_noncommercial_option_adds_corpora():
    job = plan_by_language(noncommercial=True)["xx"]
    assert get_names(job.train) >= {"he_htb", "sv_lines"}
    assert join_licences(corpus.licence for corpus in job.train) == "CC-BY-NC-SA-4.0 AND CC-BY-SA-4.0"


@pytest.mark.parametrize(
    ("licences", "expected"),
    [
        (["CC-BY-SA-3.0", "mit", "CC-BY-NC-4.0", "MIT"], "CC-BY-NC-4.0 AND CC-BY-SA-3.0 AND MIT"),
        (["MIT AND (CC0-1.0)", "MIT"], "CC0-1.0 AND MIT"),
        (["MIT OR Apache-2.0", "CC0-1.0"], "(MIT OR Apache-2.0) AND CC0-1.0"),
    ],
)
def test_each_licence_is_stated(licences, expected):
    assert join_licences(licences) == expected


@pytest.mark.parametrize("noncommercial", [False, True])
def test_training_set_is_independent_of_optional_downloads(noncommercial):
    assert plan_by_language(noncommercial=noncommercial) == plan_by_language(
        noncommercial=noncommercial, has_optional=False
    )
    catalogue = load_catalogue()
    assert len(plan_single_corpus_jobs(catalogue, build_manifest(catalogue))) == 14


def test_required_download_is_trained_on_only_if_pinned(caplog):
    catalogue = load_catalogue()
    for name in ("sl_ssj", "el_gdt"):
        catalogue.corpora[name] = replace(catalogue.corpora[name], optional=False)
    jobs = plan_by_language(catalogue, noncommercial=True)
    assert get_names(jobs["xx"].train) & {"sl_ssj", "el_gdt"} == {"sl_ssj"}
    assert "no sha256 for el_gdt-ud-train.iob2" in caplog.text


def test_language_selection():
    for languages, expected in [("pt, da", ["xx", "da", "pt"]), (["da"], ["xx", "da"]), ("none", ["xx"])]:
        assert list(plan_by_language(languages=languages)) == expected
    with pytest.raises(UnerError, match="no training data for de"):
        plan_by_language(languages="de")


@pytest.mark.parametrize(
    ("files", "expected_on_cpu", "expected_on_gpu"),
    [
        ([], "base", "large"),
        (["small/xx/model/run.json", "large/.lock"], "base", "large"),
        (["large/xx/checkpoint.safetensors"], "large", "large"),
        (["base/xx/model/run.json", "large/xx/checkpoint.safetensors"], "base", "base"),
        (["base/xx/model/run.json", "large/xx/model/run.json"], "large", "large"),
    ],
)
def test_auto_size_uses_device_only_in_new_workspace(tmp_path, monkeypatch, files, expected_on_cpu, expected_on_gpu):
    for path in (tmp_path / "training" / file for file in files):
        path.parent.mkdir(parents=True)
        path.touch()
    for device, expected in (("cpu", expected_on_cpu), ("cuda", expected_on_gpu)):
        monkeypatch.setattr("uner.device.select_device", lambda device=device: torch.device(device))
        assert resolve_model_size("auto", Workspace(tmp_path)) == expected
