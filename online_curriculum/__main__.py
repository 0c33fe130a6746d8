"""Runs the `online-curriculum` command in a process of its own, which it sets up for speed."""

import gc
import os
import sys

_ALLOCATIONS_PER_COLLECTION = 500_000


def run() -> int:
    """Run the command line, and return its exit status."""
    # One event is too little work to share, and OpenBLAS starts a busy thread on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and batches make many objects that live for a while, and hardly any cycles.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    from online_curriculum.cli import main

    gc.freeze()  # No collection need walk through the modules.
    return main()


if __name__ == "__main__":
    sys.exit(run())
