"""Benchmarks of uner and its peers. Run them in the project, on an idle machine. docs/benchmarks.md has the results."""

import typer

from host import benchmark_host
from serving import benchmark_serving
from steps import benchmark_steps
from tagging import benchmark_tagging
from training import benchmark_training

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (benchmark_tagging, benchmark_training, benchmark_host, benchmark_steps, benchmark_serving):
    app.command(command.__name__.removeprefix("benchmark_"))(command)
app()
