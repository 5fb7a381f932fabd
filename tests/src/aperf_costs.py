"""Prints a line per file and frame name: the file's position, the name and aperf's costs."""

import contextlib
import io
import sys

try:
    from aperf.profiler import Profiler
except ImportError:
    sys.exit(77)

for position, path in enumerate(sys.argv[1:]):
    profiler = Profiler()
    # aperf remarks on every name that a frame holds twice.
    with contextlib.redirect_stdout(io.StringIO()):
        profiler.parse(path)
    for name, frames in profiler.total_cost.task_cost_dict.items():
        costs = " ".join(repr(frame.total()) for frame in frames)
        print(position, name, costs, sep="\t")
