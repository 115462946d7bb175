"""Measure allocations, the same whatever ran before."""

import gc
import sys
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def traced_memory():
    """Once the block ends, `peak` is the most bytes that it held, and `kept` what it left."""
    used = SimpleNamespace()
    gc.collect()
    tracemalloc.start()
    try:
        yield used
        used.peak = tracemalloc.get_traced_memory()[1]
        gc.collect()
        # CPython caches up to 4,096 attribute names by address, so how many it keeps is chance.
        sys._clear_type_cache()
        used.kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
