import re
import runpy
from itertools import islice

import pytest
import yaml
from spacy.util import load_config

from uner.storage import read_record, write_record
from uner.training.dataset import BatchDataset
from uner.training.pipeline import build_pipeline


def test_paper_workflow_on_two_corpora(uner, tiny_encoder, tmp_path, pytestconfig):
    sample = pytestconfig.rootpath / "corpus/sample"
    entries = [
        f'[corpora.{name}]\nlanguage = "{code}"\nlicence = "MIT"\n'
        + "".join(
            f'labels.{split}.file = "{sample}/{code}_sample-ud-{split}.iob2"\n' for split in ("train", "dev", "test")
        )
        for name, code in (("da_sample", "da"), ("pt_bosque", "pt"))
    ]
    (tmp_path / "catalogue.toml").write_text("".join(entries))
    path_options = {"catalogue": f"--catalogue={tmp_path}/catalogue.toml", "work": f"--work={tmp_path}"}
    settings = "--set=components.ner.model.layers=1,recipe.single.epochs=1,recipe.joint.epochs=1"
    options = {
        "fetch": [path_options["catalogue"]],
        "transfer": [path_options["catalogue"], "--size=paper", f"--encoder={tiny_encoder}", settings],
        "compare": ["--size=paper"],
    }
    for step in yaml.safe_load((pytestconfig.rootpath / "project.yml").read_text())["workflows"]["paper"]:
        uner(step, path_options["work"], *options.get(step, []))

    matrix = read_record(tmp_path / "metrics/paper/transfer.json")
    assert {row: list(cells) for row, cells in matrix["scores"].items()} == {
        row: ["da_sample", "pt_bosque"] for row in ("da_sample", "pt_bosque", "all")
    }
    converted = read_record(tmp_path / "corpus/docbin/converted.json")["corpora"]
    danish, portuguese = (corpus["train"]["sentences"] for corpus in converted.values())
    assert [*matrix["steps"].values()] == [-(-danish // 16), -(-portuguese // 8), -(-(danish + portuguese) // 4)]
    assert list(read_record(tmp_path / "training/paper/transfer/da_sample/model/run.json")["train"]) == ["da_sample"]
    assert read_record(tmp_path / "metrics/paper/compare.json")["result"]["da_sample"]["test"]
    assert 'alt="A chart of the transfer' in (tmp_path / "metrics/paper/report.html").read_text()
    page = (tmp_path / "metrics/paper/report.html").read_text()
    for model in ("xx", "&#34;all&#34;", "joint"):
        assert f"{model} was trained on: da_sample, pt_bosque." in page
    assert "da_sample alone was trained on: da_sample." in page
    runpy.run_path("scripts/keep_results.py")["main"]("paper", tmp_path, tmp_path / "results")
    copied = {
        path.parent.relative_to(tmp_path / "results/paper").as_posix() for path in tmp_path.glob("results/**/*.*")
    }
    assert copied == {"xx", "transfer/da_sample", "transfer/pt_bosque"}
    assert "Training the" not in uner("transfer", path_options["work"], *options["transfer"])
    with pytest.raises(SystemExit, match="another encoder"):
        uner("transfer", path_options["work"], *options["transfer"], "--set=components.ner.model.layers=2")
    reseeded = ["transfer", path_options["work"], *options["transfer"], f"{settings},system.seed=1"]
    with pytest.raises(SystemExit, match="--overwrite"):
        uner(*reseeded)
    uner(*reseeded, "--overwrite=true")
    seeds = [read_record(path)["seed"] for path in sorted(tmp_path.glob("training/paper/**/model/run.json"))]
    assert seeds == [1, 1, 0]

    run_path = tmp_path / "training/paper/transfer/da_sample/model/run.json"
    write_record(run_path, {**read_record(run_path), "weights": "retrained"})
    uner("report", path_options["work"])
    page = (tmp_path / "metrics/paper/report.html").read_text()
    assert re.findall(r"(\w+)\.json is omitted", page) == ["transfer", "compare"]
    assert "da_sample alone" not in uner("compare", path_options["work"], *options["compare"])


def test_paper_config_batches_single_sentences(tiny_encoder, converted_sample):
    overrides = {"paths.train": str(converted_sample.docbins), "components.ner.model.name": str(tiny_encoder)}
    nlp, corpus, _ = build_pipeline(load_config("configs/paper.cfg", overrides=overrides))
    sampler = corpus.create_sampler(nlp.get_pipe("ner"))
    assert {len(chunk.sentences) for chunk, _ in sampler.sample_chunks(next(sampler.iter_pools()))} == {1}
    for batch in islice(BatchDataset(sampler, is_packed=True).iter_batches(), 3):
        assert batch.micro_batches[0].inputs.sequence_ids.max() + 1 == 16
