"""Scores any system on the catalogue's test sets."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import cast

from tqdm import tqdm

from uner.data.iob2 import write_iob2
from uner.data.reader import read_annotated
from uner.data.sentence import count_labels
from uner.errors import UnerError
from uner.evaluation.files import score_sentences
from uner.evaluation.predict import score_raw_text
from uner.evaluation.systems import System
from uner.schemas import BenchmarkScores, SetScores
from uner.storage import StrPath, check_output_path
from uner.workflow.catalogue import Catalogue
from uner.workflow.evaluate import find_test_sets
from uner.workflow.jobs import Languages
from uner.workflow.summary import summarize_system
from uner.workflow.workspace import Workspace


def evaluate_system(
    catalogue: Catalogue,
    workspace: Workspace,
    model: StrPath,
    *,
    languages: Languages = "all",
    label_map: Mapping[str, str] | None = None,
    output_directory: StrPath | None = None,
) -> BenchmarkScores:
    """Score `model` on the test sets of `languages`. Predictions are written to `output_directory` as IOB2."""
    test_sets = find_test_sets(catalogue, workspace)
    if languages != "all":
        codes = {code.strip() for code in (languages.split(",") if isinstance(languages, str) else languages)}
        available = {catalogue.corpora[name].language for name in test_sets}
        if not codes or not codes <= available:
            raise UnerError(f"--langs must be all or a subset of {','.join(sorted(available))}, got {languages}.")
        test_sets = {name: files for name, files in test_sets.items() if catalogue.corpora[name].language in codes}
    paths = {
        name: {kind: workspace.verify_asset(file) for kind, file in files.items()} for name, files in test_sets.items()
    }
    gold = {name: read_annotated(files["labels"]) for name, files in paths.items()}
    system = System(str(model), count_labels(chain.from_iterable(gold.values())), label_map)
    sets = {}
    for name, sentences in tqdm(gold.items(), desc=f"Scoring {model}", unit="set"):
        predicted, raw_report = system.predict_sentences(sentences), None
        if output_directory:
            output = Path(output_directory, f"{name}.iob2")
            check_output_path(output, [paths[name]["labels"]])
            write_iob2(output, predicted, annotator=system.annotator)
        if treebank := paths[name].get("treebank"):
            raw_report, _ = score_raw_text(system.nlp, sentences, treebank, map_label=system.label_mapper.map_label)
        sets[name] = cast(
            SetScores, {"words": score_sentences(sentences, predicted), "raw": raw_report, "data": test_sets[name]}
        )
    return {
        "model": str(model),
        "trained_on": system.trained_on,
        "caveat": catalogue.caveat,
        **summarize_system(catalogue, sets),
    }
