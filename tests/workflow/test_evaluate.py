import shutil
from unittest.mock import ANY

import pytest

from uner.integrity import verify_weights
from uner.storage import write_record
from uner.workflow.workspace import Workspace

FILES = {
    # The model recognizes Paris and Siemens. Only the treebank has Paris as one token.
    "a.iob2": "1\tin\tO\n2\tPa\tB-LOC\n3\tris\tI-LOC\n\n1\tin\tO\n2\tSiemens\tB-ORG\n",
    "a.conllu": "# text = in Paris\n1\tin\n2-3\tParis\n2\tPa\n3\tris\n",
    "b.iob2": "1\tin\tO\n2\tParis\tB-LOC\n3\tand\tO\n4\tSiemens\tB-PER\n5\tand\tO\n6\tParis\tB-LOC\n",
}
ENTRY = 'language = "en"\nrelease = "v1"\nlicence = "MIT"\nlabelled_by = "x"\n'
DEFAULT_CATALOGUE = f"""
means.both = {{ published = "paper_joint", corpora = ["a", "b"] }}
means.short = {{ published = "paper_joint", corpora = ["a", "c"] }}
[corpora.a]\n{ENTRY}published.paper_joint = 0.5\nlabels.test.file = "a.iob2"\ntreebank.test.file = "a.conllu"
[corpora.b]\n{ENTRY}published.paper_joint = 0.7\nlabels.test.file = "b.iob2"
[corpora.c]\n{ENTRY}optional = true\nlabels.test.file = "c.iob2"
"""


def test_summary_has_set_pooled_and_mean_scores(uner, model_directory, tmp_path):
    for name, content in {**FILES, "catalogue.toml": DEFAULT_CATALOGUE}.items():
        (tmp_path / name).write_text(content)
    workspace = Workspace(tmp_path)
    shutil.copytree(model_directory, workspace.get_model_path("small", "xx"))
    run = {"weights": verify_weights(workspace.get_model_path("small", "xx")), "fingerprint": "f", "train": {"d": {}}}
    write_record(workspace.get_run_metadata_path("small", "xx"), run)
    path_options = ["--work", tmp_path, "--catalogue", tmp_path / "catalogue.toml"]
    uner("fetch", "--source", tmp_path, *path_options)
    uner("convert", "--work", tmp_path)
    summary = uner("evaluate", "--size", "small", *path_options, "--json")

    assert summary["trained_on"] == {"xx": ["d"]}
    a, b = summary["joint"]["sets"].values()
    assert (a["raw"]["micro"]["f"], a["raw"]["not_in_treebank"]) == (1, {"sentences": 1, "entities": 1})
    assert (b["words"]["micro"]["f"], b["raw"]) == (pytest.approx(2 / 3), None)
    rescored = uner("score", tmp_path / "b.iob2", workspace.get_metrics_directory("small") / "xx/b.iob2", "--json")
    assert rescored == {key: b["words"][key] for key in ("micro", "per_tag")}
    assert summary["joint"]["pooled"]["words"]["micro"]["tp"] == a["words"]["micro"]["tp"] + 2
    assert summary["joint"]["means"] == {
        "both": {
            "words": pytest.approx((a["words"]["micro"]["f"] + 2 / 3) / 2),
            "raw": None,
            "intervals": {"words": ANY},
            "published": {"paper_joint": 0.6},
        },
        "short": {"words": None, "raw": None, "intervals": {}, "published": {"paper_joint": None}},
    }
    assert "Not run: c." in uner("evaluate", "--size", "small", *path_options)
