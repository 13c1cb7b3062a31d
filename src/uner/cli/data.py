"""Commands on corpora and annotated files."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

import uner
from uner.cli.options import (
    DEFAULT_CATALOGUE,
    DEFAULT_WORK_DIRECTORY,
    CatalogueOption,
    EncodingOption,
    JsonOption,
    SourceOption,
    WorkOption,
    parse_source,
)
from uner.cli.printing import print_result
from uner.reporting.tables import build_score_table
from uner.workflow.workspace import Workspace


def fetch_corpora(
    source: SourceOption = "",
    catalogue: CatalogueOption = DEFAULT_CATALOGUE,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Download the corpora, and check them against their pins."""
    uner.fetch_corpora(uner.load_catalogue(catalogue), Workspace(work_directory), source=parse_source(source))


def convert_files(
    files: Annotated[list[Path] | None, Argument(help="Annotated files. Default: the fetched corpora.")] = None,
    output_directory: Annotated[
        Path | None, Option("--output", "-o", help="The directory for the files' DocBins.")
    ] = None,
    encoding: EncodingOption = "utf-8",
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Convert annotated files to DocBins, preserving their tokens, spacing and sentence boundaries."""
    if files and output_directory:
        uner.convert_files(files, output_directory, encoding=encoding)
    elif files or output_directory:
        raise BadParameter("Pass both the files and -o DIR, or neither.")
    else:
        uner.convert_fetched(Workspace(work_directory))


def score_files(
    gold: Annotated[Path, Argument(help="The annotated file.")],
    predicted: Annotated[Path, Argument(help="Predictions for the same sentences.")],
    encoding: EncodingOption = "utf-8",
    as_json: JsonOption = False,
) -> None:
    """Score any system's file against the gold one, by exact span and label."""
    report = uner.score_files(gold, predicted, encoding=encoding)
    print_result({key: report[key] for key in ("micro", "per_tag")}, [build_score_table(report)], as_json)


def validate_files(
    files: Annotated[list[Path], Argument(help="Annotated files.")],
    encoding: EncodingOption = "utf-8",
    as_json: JsonOption = False,
) -> None:
    """List every error in annotated files, including sentences that two of them share."""
    from uner.data.validate import find_annotation_errors

    result = find_annotation_errors(files, encoding=encoding)
    if as_json:
        print(json.dumps(result, indent=1))
    else:
        for error in result["problems"]:
            print(error)
        for name, counts in result["files"].items():
            labels = "".join(f", {count:,} {label}" for label, count in sorted(counts["entities"].items()))
            print(f"{name}: {counts['sentences']:,} sentences, {counts['words']:,} words{labels}")
        print(f"Problems: {len(result['problems']):,}")
    raise Exit(bool(result["problems"]))


def create_project(directory: Annotated[Path, Argument(help="The project directory.")]) -> None:
    """Write a Weasel project into a new directory."""
    from uner.project import write_project

    write_project(directory)
    print(f"Wrote the project. In {directory}, try `weasel run demo`, and then `weasel run all`.")
