"""A worker process of the sweep: python -m bench.wide.server DEVICE THREADS SEED PROGRAMS PEERS LIBRARY...

It holds every contender, and speaks as the workers of bench/worker.py do. trials.py has its requests.
"""

import os
import sys
import warnings
from pathlib import Path

from bench.wide.native import Sinter
from bench.worker import cores, serve


def start() -> object:
    device, threads, seed, programs, peers, *libraries = sys.argv[1:]
    if device == "cpu" and "jax" in peers:
        # JAX has no setting for its threads, and starts one for each core that it may use.
        os.sched_setaffinity(0, cores(int(threads)))
    warnings.simplefilter("ignore")
    # Sinter is loaded before the peers, so that its symbols cannot be bound to their BLAS.
    sinter = Sinter(Path(programs), libraries)
    from bench.wide.trials import Trials

    return Trials(sinter, peers.split(), device, int(threads), int(seed))


serve(start)
