"""Formatting of scores."""


def format_percent(fraction: float | None) -> str:
    """Format `fraction` on a scale of 0 to 100. None is a dash."""
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def format_interval(bounds: list[float] | None) -> str:
    return " to ".join(map(format_percent, bounds)) if bounds else "-"
