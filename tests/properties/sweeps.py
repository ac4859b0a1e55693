"""Many seeds from the command line: a failure is reported, and the sweep goes on."""

import traceback
from collections import Counter


def sweep(seeds, checks, *, brief=False):
    """Print what was counted, and return whether any check failed.

    `checks` has a function by name, which takes a seed and gives the outcomes to count, as tuples of words.
    """
    counts = Counter()
    for seed in seeds:
        for name, check in checks.items():
            try:
                counts.update({(name, *outcome): n for outcome, n in Counter(check(seed)).items()})
            except Exception as error:
                counts[name, "FAILED"] += 1
                place = traceback.extract_tb(error.__traceback__)[-1]
                print(f"seed {seed}, {name}: {error!r:.200} at {place.name}: {place.line}", flush=True)
                if not brief:
                    traceback.print_exception(error)
    print(*(f"{' '.join(key)}: {count}" for key, count in sorted(counts.items())), sep="\n")
    return any("FAILED" in key for key in counts)
