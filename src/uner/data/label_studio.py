"""Converts a task of Label Studio's JSON export to a record with `text` and `spans`."""

from typing import Any

from uner.data.textfile import TextFile


def is_task(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list)


def convert_task(file: TextFile, line: int, task: dict[str, Any]) -> dict[str, Any] | None:
    """Return None for an invalid task, and for one that was skipped. Predictions are ignored."""
    if not task["annotations"]:
        file.report_error(line, "the task has no annotation", "Export only annotated tasks")
        return None
    try:
        submitted = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
        annotations = [annotation for annotation in submitted if annotation.get("ground_truth")] or submitted
        # Choices and relations have no offsets.
        regions = [[item for item in entry["result"] if "start" in item.get("value", ())] for entry in annotations]
        span_sets = {frozenset(_get_span_key(region["value"]) for region in group) for group in regions}
        targets = {region.get("to_name") for group in regions for region in group}
    except AttributeError, KeyError, TypeError:
        file.report_error(line, "the task's annotations are malformed", "Export the project again as JSON")
        return None
    texts = {key: value for key, value in task["data"].items() if isinstance(value, str)}
    text_key = next((key for key in (*targets, "text") if key in task["data"]), min(texts) if len(texts) == 1 else None)
    if len(span_sets) > 1:
        file.report_error(
            line, f"the task's {len(annotations)} annotations differ", "Mark one as ground truth, or keep one"
        )
    elif len(targets) > 1:
        file.report_error(line, "the task has spans in more than one text", "Annotate one text per task")
    elif text_key not in texts:
        file.report_error(line, 'the task has no "text" in its "data"', 'Name the annotated field "text"')
    elif regions:
        return {"id": task.get("id", line), "text": texts[text_key], "spans": [item["value"] for item in regions[0]]}
    return None


def _get_span_key(value: dict[str, Any]) -> tuple[Any, ...]:
    return value["start"], value["end"], *value.get("labels", ())
