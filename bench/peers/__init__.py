"""The peers that are driven from Python. Each runs as a worker process: see bench/worker.py."""
