"""How sure a mean is, from the means of its parts."""

import math
import statistics
from collections.abc import Sequence

_STUDENT = (4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20)
"""The 95% factors for 3 parts, 4 parts and so on."""
MOST_PARTS = len(_STUDENT) + 2


def margin_of_mean(parts: Sequence[float]) -> float | None:
    """Half a 95% interval. A few long parts are nearer to independent than many short ones."""
    if len(parts) < 3:
        return None
    factor = _STUDENT[min(len(parts), MOST_PARTS) - 3]
    return factor * statistics.stdev(parts) / math.sqrt(len(parts))


def if_telling(margin: float, rate: float) -> float | None:
    """None for a margin that leaves even half the rate possible, since it says nothing."""
    return round(margin, 3) if margin < rate / 2 else None
