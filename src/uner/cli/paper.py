"""The papers' experiments, and the report on all results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

import uner
from uner.cli.options import (
    DEFAULT_CATALOGUE,
    DEFAULT_WORK_DIRECTORY,
    CatalogueOption,
    EncoderOption,
    EncodingOption,
    JsonOption,
    OverwriteOption,
    SettingsOption,
    SizeOption,
    SourceOption,
    WorkOption,
    parse_boolean,
    parse_settings,
    parse_source,
)
from uner.cli.printing import print_result, redirect_progress_to_stderr
from uner.errors import UnerError
from uner.project import find_project_file
from uner.reporting.corpus_tables import build_annotation_tables
from uner.reporting.tables import build_transfer_tables
from uner.workflow.catalogue import load_catalogue
from uner.workflow.size import resolve_model_size
from uner.workflow.workspace import Workspace


def train_transfer_models(
    size: SizeOption = "auto",
    encoder: EncoderOption = "",
    settings: SettingsOption = "",
    overwrite: OverwriteOption = "false",
    catalogue: CatalogueOption = DEFAULT_CATALOGUE,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Train one model per corpus, and score each on every test set. An interrupted run resumes."""
    from uner.workflow.config import load_config
    from uner.workflow.transfer import run_transfer

    workspace = Workspace(work_directory)
    size = resolve_model_size(size, workspace)
    config = load_config(size, parse_settings(settings, encoder))
    with redirect_progress_to_stderr(as_json):
        matrix = run_transfer(
            load_catalogue(catalogue), workspace, config, size=size, overwrite=parse_boolean(overwrite, "--overwrite")
        )
    print_result(matrix, build_transfer_tables(matrix), as_json)


def annotate_sentences(
    file: Annotated[Path | None, Argument(help="A corpus in any annotated format. Default: the test sets.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The IOB2 file to write.")] = None,
    url: Annotated[str, Option(help="An OpenAI-compatible server. Its key is read from $OPENAI_API_KEY.")] = "",
    model: Annotated[str, Option(help="The language model's name on that server.")] = "",
    guidelines: Annotated[Path | None, Option(help="A file for the prompt. Default: UNER's guidelines.")] = None,
    max_sentences: Annotated[int, Option("--sentences", min=0, help="The limit per file. 0 labels all.")] = 0,
    concurrency: Annotated[int, Option(min=1, max=256, help="The number of concurrent requests.")] = 8,
    max_tokens: Annotated[int, Option(min=1, help="The token limit of each answer, including reasoning.")] = 1024,
    encoding: EncodingOption = "utf-8",
    source: SourceOption = "",
    catalogue: CatalogueOption = DEFAULT_CATALOGUE,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Label a corpus with a language model, and compare it with human agreement. An interrupted run resumes."""
    if not (file or output or url or model):
        print("Skipped: no server is set. Pass --url and --model, or Weasel's llm_url and llm_model.")
        return
    if not (url and model) or bool(file) != bool(output):
        raise BadParameter("Pass --url and --model, and -o FILE together with a corpus.")
    from uner.llm_annotation.annotate import annotate_file
    from uner.llm_annotation.client import AnnotationClient
    from uner.llm_annotation.guidelines import read_guidelines
    from uner.workflow.annotate import annotate_test_sets, fetch_guidelines

    workspace = Workspace(work_directory)
    with redirect_progress_to_stderr(as_json):
        if guidelines:
            prompt_guidelines = read_guidelines(guidelines, encoding=encoding)
        else:
            corpora = load_catalogue(
                find_project_file(str(DEFAULT_CATALOGUE)) if catalogue == DEFAULT_CATALOGUE else catalogue
            )
            prompt_guidelines = fetch_guidelines(corpora, workspace, source=parse_source(source))
    client = AnnotationClient(
        url, model, prompt_guidelines, cache=workspace.annotation_cache_path, max_tokens=max_tokens
    )
    if file and output:
        result = annotate_file(
            file, output, client, max_sentences=max_sentences, concurrency=concurrency, encoding=encoding
        )
        sets = {file.name: result}
    else:
        result = sets = annotate_test_sets(workspace, client, max_sentences=max_sentences, concurrency=concurrency)
    print_result(result, build_annotation_tables(sets), as_json)
    if failure_count := sum(test_set["failed"] for test_set in sets.values()):
        raise UnerError(f"{failure_count:,} sentences got no usable answer, and are omitted. Rerun to retry them.")


def write_html_report(
    files: Annotated[
        list[Path] | None, Argument(help="A gold file and its predictions. Default: the workflow's results.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Default: report.html for files, or else metrics/SIZE/report.html.")
    ] = None,
    figures: Annotated[Path | None, Option(help="Also write each figure into this directory, as SVG.")] = None,
    encoding: EncodingOption = "utf-8",
    size: SizeOption = "auto",
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Write one HTML page with the scores and errors of your predictions, or of the workflow."""
    from uner.workflow.report import resolve_report_size, write_report

    if output and output.suffix.lower() not in (".html", ".htm"):
        raise BadParameter("The file name must end in .html.", param_hint="-o")
    if files:
        if len(files) != 2 or figures:
            raise BadParameter("Pass a gold file and a file of predictions, without --figures.")
        output = output or Path("report.html")
        uner.write_file_report(files[0], files[1], output, encoding=encoding)
    else:
        workspace = Workspace(work_directory)
        size = resolve_report_size(size, workspace)
        output = output or workspace.get_metrics_directory(size) / "report.html"
        write_report(workspace, size, output, figures_directory=figures)
    print(f"Wrote {output}.")
