"""What the side-by-side benchmarks share."""

import os
from collections import Counter

spent = Counter()  # core-seconds, by the label given to `time_calls`


def core_seconds():
    """Processor time of this process and its finished children."""
    return sum(os.times()[:4])


def time_calls(module, attribute, label):
    function = getattr(module, attribute)

    def timed(*arguments, **options):
        began = core_seconds()
        try:
            return function(*arguments, **options)
        finally:
            spent[label] += core_seconds() - began

    setattr(module, attribute, timed)


def compare(quantities, *sides):
    """Each side is a name, draws as [quantity, chain, draw], and its core-seconds."""
    import numpy as np
    from arviz_stats.base import array_stats

    speeds = []
    for name, draws, seconds in sides:
        ess = array_stats.ess(np.stack(draws), method="bulk").min()
        speeds.append(ess / seconds)
        print(f"{name}: {ess:.0f} effective draws in {seconds:.1f} core-s, {speeds[-1]:.2f} each")
        for quantity, values in zip(quantities, draws, strict=True):
            print(f"  {quantity}: {values.mean():.4f} (SD {values.std():.4f})")
    print(f"Ratio: {speeds[0] / speeds[1]:.1f}")
