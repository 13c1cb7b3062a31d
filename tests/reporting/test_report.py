"""The report in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from uner.integrity import verify_weights
from uner.storage import read_record, write_record
from uner.workflow.workspace import Workspace

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = "</script><img/src=x/onerror=document.title='run'>"
CORPORA = {
    "en_x": f"in O\nParis B-ORG\nand O\n{MARKUP} B-PER\n",
    "he_x": "Paris O\nבירושלים B-LOC\nהגדולה O\n",
}
# Runs after the page's own script, and writes its observations into the page.
PROBE_SCRIPT = """<script>
const entries = {};
for (const choice of ["", "set=he_x", "tag=ORG", "kind=missed", "set=en_x&kind=missed"]) {
  for (const select of filters) if (select.name) select.value = new URLSearchParams(choice).get(select.name) ?? "";
  filters.dispatchEvent(new Event("change"));
  entries[choice] = [...document.querySelectorAll("article")].map((article) => ({
    marks: [...article.querySelectorAll("mark")].map((it) => [it.parentNode.className, it.dataset.tag, it.innerText]),
    text: article.querySelector(".gold").textContent,
    direction: getComputedStyle(article.querySelector("p")).direction,
  }));
}
addEventListener("load", () => {
  const widths = [...document.images].map((image) => image.naturalWidth);
  document.body.textContent = JSON.stringify({ entries, widths, title: document.title });
});
</script>"""


@pytest.fixture
def page(uner, model_directory, tmp_path):
    catalogue = ""
    for name, content in CORPORA.items():
        (tmp_path / name).write_text(content)
        catalogue += f'[corpora.{name}]\nlanguage = "{name[:2]}"\nlicence = "MIT"\nlabels.test.file = "{name}"\n'
    (tmp_path / "catalogue.toml").write_text(catalogue)
    workspace = Workspace(tmp_path)
    model = shutil.copytree(model_directory, workspace.get_model_path("small", "xx"))
    run = {"weights": verify_weights(model), "fingerprint": "f", "steps": 1, "encoder": {"name": "tiny", "layers": 1}}
    run["train"] = {"da_x": {}, "pt_x": {}}
    write_record(workspace.get_run_metadata_path("small", "xx"), run)
    work, corpora = f"--work={tmp_path}", f"--catalogue={tmp_path}/catalogue.toml"
    for step in (["fetch", corpora], ["convert"], ["evaluate", corpora, "--size=small"], ["stats"], ["report"]):
        uner(*step, work)
    return workspace.get_metrics_directory("small") / "report.html"


def test_page_is_self_contained_and_escaped(page):
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page.read_text())} == {"data:", "#sect", "#erro"}
    assert MARKUP not in page.read_text()


def test_report_omits_scores_of_replaced_model(uner, page, tmp_path):
    workspace, work = Workspace(tmp_path), f"--work={tmp_path}"
    uner("compare", "--size=small", work)
    uner("report", work)
    assert re.findall("<h2[^>]*>([A-Z][a-z]+)", page.read_text()) == ["Scores", "Comparisons", "Corpora", "Errors"]
    run_path = workspace.get_run_metadata_path("small", "xx")
    write_record(run_path, {**read_record(run_path), "fingerprint": "retrained"})
    uner("report", work)
    assert re.findall("<h2[^>]*>([A-Z][a-z]+)", page.read_text()) == ["Corpora"]
    assert "summary.json is omitted" in page.read_text()
    with pytest.raises(SystemExit, match="`evaluate` step"):
        uner("compare", "--size=small", work)


def test_old_summary_gets_training_corpora_from_scores(uner, page, tmp_path):
    summary = read_record(page.with_name("summary.json"))
    del summary["trained_on"]
    write_record(page.with_name("summary.json"), summary)
    uner("report", "--work", tmp_path)
    assert "xx was trained on: da_x, pt_x." in page.read_text()


def test_report_without_results_raises(uner, tmp_path):
    with pytest.raises(SystemExit, match="no current results"):
        uner("report", "--size=small", "--work", tmp_path)


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_error_browser_filters(page, tmp_path):
    page.write_text(page.read_text().replace("</body>", PROBE_SCRIPT))
    disabled_features = ["background-networking", "component-update", "sync", "quic", "gpu"]
    options = [
        "--headless",
        "--no-first-run",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        *(f"--disable-{x}" for x in disabled_features),
    ]
    options += [f"--user-data-dir={tmp_path}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]
    dump = subprocess.run([CHROMIUM, *options, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=60)
    result = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dump.stdout, re.DOTALL)[1]))
    entries = result["entries"]
    assert (result["title"], len(result["widths"]), all(result["widths"])) == (
        "uner: results of the small models",
        3,
        True,
    )
    assert [entry["marks"] for entry in entries["tag=ORG"]] == [
        [["gold", "ORG", "Paris"], ["predicted", "LOC", "Paris"]]
    ]
    assert {(entry["text"], entry["direction"]) for entry in entries["set=he_x"]} == {("Paris בירושלים הגדולה", "rtl")}
    assert [entry["marks"] for entry in entries["set=en_x&kind=missed"]] == [[["gold", "PER", MARKUP]]]
    assert len(entries[""]) > len(entries["kind=missed"]) > 0
