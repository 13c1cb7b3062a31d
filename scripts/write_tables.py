"""Write the accuracy tables of the README and the manual from results/.

A table is written between `<!-- results SIZE NAME -->` and `<!-- end -->`, where NAME is a key of TABLES.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from textwrap import fill

from uner.analysis.published import load_published_figures
from uner.formatting import format_interval, format_percent
from uner.reporting.tables import PUBLISHED_TITLES
from uner.runtime.metrics import UNER_LABELS
from uner.storage import Record, read_record
from uner.workflow.catalogue import load_catalogue
from uner.workflow.summary import INPUT_TYPES, summarize_scores
from uner.workflow.workspace import MULTILINGUAL, get_single_corpus_model_name

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs/accuracy.md", ROOT / "docs/transfer.md"]
BLOCK = re.compile(r"(<!-- results (\w+) (\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)
SYSTEMS = {"joint": "Multilingual", "per_language": "Monolingual"}


@cache
def load_results(size: str) -> Record:
    def load_scores(pattern: str) -> Record:
        paths = (ROOT / "results" / size).glob(f"{pattern}/scores.json")
        return {
            path.parent.name: read_record(path)
            for path in sorted(paths, key=lambda p: (p.parent.name != MULTILINGUAL, p))
        }

    models, single_corpus_models = load_scores("*"), load_scores(get_single_corpus_model_name("*"))
    catalogue = load_catalogue(ROOT / "corpus/catalogue.toml")
    return {
        **summarize_scores(catalogue, models),
        "size": size,
        "models": models,
        "single_corpus_models": single_corpus_models,
        "catalogue": catalogue,
    }


def format_means_table(results: Record) -> str:
    rows = [
        [
            f"{title}, {name} mean ({len(results['catalogue'].means[name].corpora)} sets)",
            *(_format_score(mean[input_type], mean["intervals"].get(input_type)) for input_type in INPUT_TYPES),
            *(f"{format_percent(score)} ({PUBLISHED_TITLES[source]})" for source, score in mean["published"].items()),
        ]
        for system, title in SYSTEMS.items()
        for name, mean in results[system]["means"].items()
        if mean["words"] is not None
    ]
    first_header = f"{results['size'].title()}: F1 (95% interval)"
    return _format_table([first_header, "Gold tokens", "Raw text", "Published, on gold tokens"], rows)


def format_overview_table(_: Record) -> str:
    """One row for each size's multilingual model, and one for the published scores."""
    means = {size: load_results(size)["joint"]["means"] for size in ("large", "base", "small")}
    columns = [("core", "words"), ("core", "raw"), ("record", "words")]
    rows = [[size, *(format_percent(row[name][key]) for name, key in columns)] for size, row in means.items()]
    core, record = (format_percent(*means["large"][name]["published"].values()) for name in ("core", "record"))
    rows.append(["Best published", f"{core} (Mayhew et al. 2024)", "-", f"{record} (NameTag 3)"])
    return _format_table(["Multilingual model", "Core mean", "Core mean, raw text", "Record mean"], rows)


def format_sets_table(results: Record, system: str, paper: str) -> str:
    sources = (paper, "nametag3")
    rows = [
        [
            name,
            *(cell for input_type in INPUT_TYPES for cell in _format_f1_cells(scores[input_type])),
            *(format_percent(results["published"].get(name, {}).get(source)) for source in sources),
        ]
        for name, scores in [*sorted(results[system]["sets"].items()), ("pooled", results[system]["pooled"])]
    ]
    return _format_table(
        ["Set", "Gold tokens", *UNER_LABELS, "Raw text", *UNER_LABELS, *map(PUBLISHED_TITLES.__getitem__, sources)],
        rows,
    )


def format_matrix_table(results: Record) -> str:
    models = {**results["single_corpus_models"], "xx": results["models"][MULTILINGUAL]}
    rows = []
    for name in sorted(results["joint"]["sets"]):
        cells = {
            source: format_percent(scores["sets"][name]["words"]["micro"]["f"]) for source, scores in models.items()
        }
        rows.append([name, *(f"**{cell}**" if source == name else cell for source, cell in cells.items())])
    return _format_table(["Test set", *(source.replace("_", " ") for source in models)], rows)


def format_transfers_table(results: Record) -> str:
    rows = [
        [
            source,
            name,
            *_format_f1_cells(results["single_corpus_models"][source]["sets"][name]["words"]),
            *(format_percent(paper.get(tag)) for tag in ("micro", *UNER_LABELS)),
        ]
        for name in results["joint"]["sets"]
        for source, paper in load_published_figures(name).get("transfer", {}).items()
    ]
    return _format_table(["Trained on", "Test set", "Gold tokens", *UNER_LABELS, "Paper", *UNER_LABELS], sorted(rows))


def format_runs_table(results: Record) -> str:
    rows = []
    for language, scores in results["models"].items():
        run = scores["run"]
        dev = {evaluation["step"]: evaluation["dev_f"] for evaluation in run["history"]}
        f1_scores = [dev.get(0), dev[run["kept_step"]], run["int8"] and run["int8"]["int8_f"]]
        error = scores["calibration_error"]
        counts = [f"{run['steps']:,}", f"{run['kept_step']:,}", f"{run['seconds'] / 60:.1f}"]
        rows.append([language, *counts, *map(format_percent, f1_scores), "-" if error is None else f"{error:.3f}"])
    headers = ["Steps", "Best step", "Minutes", "Initial dev", "Dev", "Dev in int8", "Calibration error"]
    return _format_table([f"{results['size'].title()} model", *headers], rows)


def format_missing_corpora(results: Record) -> str:
    return f"Not run: {', '.join(name for name in results['catalogue'].corpora if name not in results['published'])}.\n"


TABLES: dict[str, Callable[[Record], str]] = {
    "overview": format_overview_table,
    "means": format_means_table,
    "joint": lambda results: format_sets_table(results, "joint", "paper_joint"),
    "languages": lambda results: format_sets_table(results, "per_language", "paper_in_language"),
    "matrix": format_matrix_table,
    "transfers": format_transfers_table,
    "runs": format_runs_table,
    "not_run": format_missing_corpora,
}


def _format_f1_cells(report: Record | None) -> list[str]:
    if not report:
        return ["-"] * (1 + len(UNER_LABELS))
    tags = (format_percent(report["per_tag"][label]["f"]) for label in UNER_LABELS)
    return [_format_score(report["micro"]["f"], report["intervals"].get("micro")), *tags]


def _format_score(score: float | None, bounds: list[float] | None) -> str:
    return f"{format_percent(score)} ({format_interval(bounds)})" if bounds else format_percent(score)


def _format_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (headers, *rows)]
    return "".join([lines[0], "|---" * len(headers) + "|\n", *lines[1:]])


def _format_training_corpora(results: Record, table: str) -> str:
    """Return the sentences that name the training corpora of the models in `table`."""
    multilingual = results["trained_on"][MULTILINGUAL]
    sentences = [f"The multilingual model was trained on {', '.join(multilingual)}."]
    if table in ("matrix", "transfers"):
        sentences = [*sentences * (table == "matrix"), "Each single-corpus model was trained only on the corpus named."]
    elif table not in ("joint", "overview") and len(results["models"]) > 1:
        additional = sorted({name for names in results["trained_on"].values() for name in names} - {*multilingual})
        corpora = " and ".join(["these", *additional])
        sentences.append(f"Each monolingual model fine-tunes it on its language's corpora among {corpora}.")
    return fill(" ".join(sentences), width=120, break_on_hyphens=False)


def render_tables(page: str) -> str:
    def render_block(match: re.Match[str]) -> str:
        start_marker, size, table = match.groups()
        results = load_results(size)
        caption = "" if table in ("not_run", "runs") else f"{_format_training_corpora(results, table)}\n\n"
        return f"{start_marker}\n{TABLES[table](results)}\n{caption}"

    return BLOCK.sub(render_block, page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(render_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
