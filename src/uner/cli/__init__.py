"""The `uner` command. Each subcommand imports its implementation only when it runs, so that `--help` is fast."""

import re
import sys
from typing import Annotated

import typer

from uner import __version__
from uner.cli import analysis, data, models, paper, serving, tagging
from uner.cli.printing import log_to_console
from uner.errors import UnerError

app = typer.Typer(
    help="Multilingual named entity recognition for spaCy, on the Universal NER corpora.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("tag")(tagging.tag_texts)
app.command("serve")(serving.serve_model)
app.command("init")(data.create_project)
app.command("fetch")(data.fetch_corpora)
app.command("convert")(data.convert_files)
app.command("validate")(data.validate_files)
app.command("train")(models.train_models)
app.command("evaluate")(models.evaluate_models)
app.command("score")(data.score_files)
app.command("package")(models.package_models)
app.command("export")(models.export_model)
app.command("stats", rich_help_panel="Analyses")(analysis.print_statistics)
app.command("agree", rich_help_panel="Analyses")(analysis.print_agreement)
app.command("propn", rich_help_panel="Analyses")(analysis.print_propn_overlap)
app.command("pud", rich_help_panel="Analyses")(analysis.print_parallel_agreement)
app.command("compare", rich_help_panel="Analyses")(analysis.print_comparison)
app.command("transfer", rich_help_panel="Analyses")(paper.train_transfer_models)
app.command("annotate", rich_help_panel="Analyses")(paper.annotate_sentences)
app.command("report", rich_help_panel="Analyses")(paper.write_html_report)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"uner {__version__}")
        raise typer.Exit


@app.callback()
def _configure_logging(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    context.with_resource(log_to_console())


def unquote_option(argument: str) -> str:
    """On Windows, Weasel passes project.yml's `"--name=value"` with its quotes."""
    return argument[1:-1] if re.fullmatch(r'"--[a-z-]+=.*"', argument) else argument


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app([*map(unquote_option, sys.argv[1:])], prog_name="uner")
    except (UnerError, OSError, FloatingPointError) as error:
        sys.exit(f"Error: {error}")
