"""Resolution of `size=auto`."""

from uner.workflow.workspace import Workspace


def resolve_model_size(size: str, workspace: Workspace) -> str:
    """Resolve "auto" to the largest default size with a model in `workspace`, or else with a checkpoint.

    The device decides only in a workspace that has neither, so all steps agree, also on different machines.
    """
    if size != "auto":
        return size
    for pattern in ("**/model/run.json", "**/checkpoint.safetensors"):
        for candidate in ("large", "base"):
            if any(workspace.get_training_directory(candidate).glob(pattern)):
                return candidate
    from uner.device import select_device  # torch takes seconds to import

    return "large" if select_device().type == "cuda" else "base"
