"""The Python examples of each page run in order, in a project with a tiny encoder and the sample corpora."""

import logging
import re
from pathlib import Path

import pytest
import spacy
from confection import Config
from pyarrow import parquet, table

import uner
from uner.project import write_project

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: examples
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (examples := re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE))
}


@pytest.fixture
def project(tiny_encoder, model_directory, tmp_path, monkeypatch):
    """The files and pipelines that the examples name."""
    write_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)
    for file in Path("corpus/sample").iterdir():
        file.copy_into("corpus")  # replaces the catalogue
    config = Config().from_disk("configs/base.cfg", interpolate=False)
    config["components"]["ner"]["model"] |= {"name": str(tiny_encoder), "layers": 1}
    config["training"]["max_steps"] = 2
    config.to_disk("configs/base.cfg", interpolate=False)
    for split in ("train", "test"):
        Path(f"corpus/en_sample-ud-{split}.iob2").copy(f"{split}.conll")
    parquet.write_table(table({"body": ["we met in Paris"]}), "reviews.parquet")
    uner.export_model(model_directory, "exported")
    other = spacy.blank("en")
    other.add_pipe("ner").add_label("DATE")
    other.initialize()
    other.to_disk("other")


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run_without_error(page, model_directory):
    namespace = {"__name__": __name__, "texts": ["we met in Paris"]}
    for example in EXAMPLES[page]:
        code = re.sub(r'"xx_uner_\w+"', repr(str(model_directory)), example).replace('"en_core_web_sm"', '"other"')
        code = code.replace('"filter_labels"', '"filter_labels_copy"')  # another test registers the documented name
        exec(compile(code, page, "exec"), namespace)
