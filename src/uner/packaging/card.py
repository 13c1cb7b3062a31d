"""Rendering a model card as Markdown."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from uner.formatting import format_percent

# An underscore inside a word, as in da_ddt, is not emphasis.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&#~]|(?<![^\W_])_|_(?![^\W_])")


def render_card(template: str, **variables: Any) -> str:
    """Render the Jinja `template`. Every string in `variables` is escaped, so names stay plain text."""
    environment = Environment(loader=PackageLoader("uner.packaging", ""), undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string(template).render(**_escape_markdown(variables), percent=format_percent)


def render_packaged_card(template_name: str, **variables: Any) -> str:
    """Render a template of this package. Unlike packages/card.md.jinja, these need no run.json."""
    return render_card(f'{{% include "{template_name}" %}}', **variables)


def _escape_markdown(value: Any) -> Any:
    match value:
        case str():
            return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(value.split()))
        case dict():
            return {_escape_markdown(key): _escape_markdown(item) for key, item in value.items()}
        case list():
            return [_escape_markdown(item) for item in value]
    return value
