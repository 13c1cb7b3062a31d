"""Commands that train, evaluate and package models."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

import uner
from uner.cli.options import (
    DEFAULT_CATALOGUE,
    DEFAULT_MODEL,
    DEFAULT_WORK_DIRECTORY,
    CatalogueOption,
    EncoderOption,
    EncodingOption,
    JsonOption,
    LanguagesOption,
    OverwriteOption,
    SeedsOption,
    SettingsOption,
    SizeOption,
    WorkOption,
    parse_boolean,
    parse_label_map,
    parse_seeds,
    parse_settings,
)
from uner.cli.printing import print_result, redirect_progress_to_stderr
from uner.reporting.tables import build_benchmark_table, build_score_table, build_seed_table, build_summary_table
from uner.workflow.size import resolve_model_size
from uner.workflow.workspace import MULTILINGUAL, Workspace

_CUSTOM_DATA = "With your files"
FilesArgument = Annotated[list[Path] | None, Argument(help="Your annotated files. Default: the catalogue's.")]


def train_models(
    files: FilesArgument = None,
    output_directory: Annotated[
        Path | None, Option("--output", "-o", help="The model directory.", rich_help_panel=_CUSTOM_DATA)
    ] = None,
    dev_files: Annotated[
        list[Path] | None,
        Option("--dev", help="A dev file. Default: held-out sentences.", rich_help_panel=_CUSTOM_DATA),
    ] = None,
    source_model: Annotated[
        str | None,
        Option(
            "--from",
            help="A pipeline to fine-tune, such as xx_uner_trf. Default: the pretrained encoder.",
            rich_help_panel=_CUSTOM_DATA,
        ),
    ] = None,
    labels: Annotated[
        str,
        Option(
            "--labels",
            help="The exact labels to predict, such as DRUG,PER. Default: those of your files and of --from.",
            rich_help_panel=_CUSTOM_DATA,
        ),
    ] = "",
    rehearsal: Annotated[
        str,
        Option(
            "--rehearsal",
            metavar="true|false",
            help="With --from, also train on general text that it labels.",
            rich_help_panel=_CUSTOM_DATA,
        ),
    ] = "true",
    language: Annotated[
        str, Option("--lang", help="The model's language code.", rich_help_panel=_CUSTOM_DATA)
    ] = MULTILINGUAL,
    encoding: EncodingOption = "utf-8",
    size: SizeOption = "auto",
    encoder: EncoderOption = "",
    settings: SettingsOption = "",
    languages: LanguagesOption = "all",
    teacher: Annotated[str, Option("--teacher", help="The size to distil the multilingual model from.")] = "",
    noncommercial: Annotated[
        str, Option("--noncommercial", metavar="true|false", help="Train every model on non-commercial corpora too.")
    ] = "false",
    seeds: SeedsOption = "",
    overwrite: OverwriteOption = "false",
    catalogue: CatalogueOption = DEFAULT_CATALOGUE,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Train on your files, or train the multilingual and monolingual models. An interrupted run resumes."""
    if bool(files) != bool(output_directory) or ((dev_files or source_model or labels) and not files):
        raise BadParameter("Training on your data requires both its files and -o DIR.")
    if files and (teacher or seeds):
        raise BadParameter("--teacher and --seeds apply to the workflow's models, and cannot be used with files.")
    if source_model and encoder:
        raise BadParameter("--from and --encoder are mutually exclusive.")
    workspace, overrides = Workspace(work_directory), parse_settings(settings, encoder)
    if files and output_directory:
        uner.train_from_files(
            files,
            output_directory,
            dev_files=dev_files or (),
            source_model=source_model,
            labels=[label.strip() for label in labels.split(",")] if labels else None,
            rehearsal=parse_boolean(rehearsal, "--rehearsal"),
            size=resolve_model_size(size, workspace),
            overrides=overrides,
            language=language,
            encoding=encoding,
            overwrite=parse_boolean(overwrite, "--overwrite"),
        )
    else:
        train = partial(uner.train_seeds, seeds=parse_seeds(seeds)) if seeds else uner.train_models
        train(
            uner.load_catalogue(catalogue),
            workspace,
            size=size,
            languages=languages,
            overrides=overrides,
            teacher=teacher,
            noncommercial=parse_boolean(noncommercial, "--noncommercial"),
            overwrite=parse_boolean(overwrite, "--overwrite"),
        )


def evaluate_models(
    files: FilesArgument = None,
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            help=f"Any spaCy pipeline or Hugging Face token classifier. Default for files: {DEFAULT_MODEL}.",
        ),
    ] = None,
    label_map: Annotated[
        str, Option(help="The model's labels as gold labels, such as `PERSON=PER,MISC=O`. O ignores one.")
    ] = "",
    output_directory: Annotated[Path | None, Option("--output", "-o", help="A directory for predictions.")] = None,
    encoding: EncodingOption = "utf-8",
    size: SizeOption = "auto",
    languages: Annotated[
        str,
        Option("--langs", help="The monolingual models, or with --model the test sets: all, or a list such as da,pt."),
    ] = "all",
    seeds: SeedsOption = "",
    catalogue: CatalogueOption = DEFAULT_CATALOGUE,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Score any model on your files or on the test sets, or score the workflow's models."""
    if (label_map or output_directory) and not (files or model):
        raise BadParameter("--label-map and -o require annotated files or --model.")
    if seeds and (files or model):
        raise BadParameter("It applies only to the workflow's models.", param_hint="--seeds")
    workspace, mapping = Workspace(work_directory), parse_label_map(label_map)
    result: Any
    with redirect_progress_to_stderr(as_json):
        if files:
            result = uner.evaluate_files(
                model or DEFAULT_MODEL, files, label_map=mapping, output_directory=output_directory, encoding=encoding
            )
            tables = [build_score_table(report, name) for name, report in result.items()]
        elif model:
            result = uner.evaluate_system(
                uner.load_catalogue(catalogue),
                workspace,
                model,
                languages=languages,
                label_map=mapping,
                output_directory=output_directory,
            )
            tables = [build_benchmark_table(result)]
        elif seeds:
            result = uner.evaluate_seeds(
                uner.load_catalogue(catalogue), workspace, parse_seeds(seeds), size=size, languages=languages
            )
            tables = [build_seed_table(result)]
        else:
            result = uner.evaluate_models(uner.load_catalogue(catalogue), workspace, size=size, languages=languages)
            tables = [build_summary_table(result)]
    print_result(result, tables, as_json)


def export_model(
    model: Annotated[str, Argument(help="An installed pipeline's name, or a model directory.")],
    output_directory: Annotated[Path, Option("--output", "-o", help="A new directory. Required.")],
) -> None:
    """Write a model as a Hugging Face token-classification directory."""
    print(f"Wrote {uner.export_model(model, output_directory)}.")


def package_models(
    model: Annotated[
        Path | None, Argument(help="A trained or saved model directory. Default: the workflow's models.")
    ] = None,
    name: Annotated[str, Option("--name", help="Your wheel's name; in the workflow, what follows the language.")] = "",
    licence: Annotated[
        str, Option("--licence", "--license", help="Your files' licence, in SPDX.", rich_help_panel=_CUSTOM_DATA)
    ] = "LicenseRef-Proprietary",
    lite: Annotated[
        bool, Option("--lite", help="Build the int8 wheel that needs no torch.", rich_help_panel=_CUSTOM_DATA)
    ] = False,
    version: Annotated[str, Option("--version", help="The version to publish. Default: derived from a digest.")] = "",
    size: SizeOption = "auto",
    languages: LanguagesOption = "all",
    seeds: Annotated[str, Option("--seeds", help="The workflow's seeds. The first one's models are packaged.")] = "",
    catalogue: CatalogueOption = DEFAULT_CATALOGUE,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Build wheels in packages/."""
    from uner.workflow.seeds import SeedWorkspace

    workspace = SeedWorkspace(Workspace(work_directory), parse_seeds(seeds)[0]) if seeds else Workspace(work_directory)
    if not model:
        uner.package_models(
            uner.load_catalogue(catalogue),
            workspace,
            size=size,
            languages=languages,
            name=name or "uner_trf",
            version=version,
        )
    elif name:
        uner.package_model(model, workspace.packages, name=name, licence=licence, lite=lite, version=version)
    else:
        raise BadParameter("Packaging a model directory requires a name, such as acme_ner.", param_hint="--name")
