from collections.abc import Iterator
from itertools import count

from thinc.api import registry


@registry.schedules("uner.WarmupLinear.v1")
def warmup_linear(peak: float, warmup: float, total_steps: int) -> Iterator[float]:
    """Rise linearly to `peak` over the `warmup` fraction of `total_steps`, then decay to zero after the last step."""
    warmup_steps = max(round(warmup * total_steps), 1)
    for step in count(1):
        yield peak * max(
            min(step / warmup_steps, (total_steps + 1 - step) / max(total_steps + 1 - warmup_steps, 1)), 0.0
        )
