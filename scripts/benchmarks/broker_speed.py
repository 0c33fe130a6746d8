"""Events per second from Redis, beside `replay` of the same events, each as a whole process.

    python scripts/benchmarks/broker_speed.py [--rows N] [--rounds N]

It starts its own `redis-server` or `valkey-server` on loopback. The events are those of
replay_speed.py: as JSON in an entry beside JSON Lines, and as an entry's fields beside CSV, the
latter also with 100 keys. Both sides write checkpoints. Time is CPU time,
and the server's is added to the consumer's.
"""

from __future__ import annotations

import argparse
import contextlib
import csv
import json
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry
from replay_speed import python, write_log

from online_curriculum import checkpoint


@contextlib.contextmanager
def server(folder: str) -> Iterator[tuple[redis.Redis, str]]:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        sys.exit("install redis-server or valkey-server")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            client = redis.Redis("127.0.0.1", port, retry=Retry(ConstantBackoff(0.1), 100))
            yield client, f"redis://127.0.0.1:{port}"
        finally:
            process.terminate()


def fill(client: redis.Redis, stream: str, table: Path) -> Path:
    """Returns the log to replay, which for the stream "json" is JSON Lines."""
    pipeline, lines = client.pipeline(transaction=False), table.with_suffix(".jsonl")
    with table.open() as source, lines.open("w") as file:
        for row in csv.DictReader(source):
            text = json.dumps({name: float(cell) for name, cell in row.items()})
            print(text, file=file)
            pipeline.xadd(stream, {"data": text} if stream == "json" else row)
            if len(pipeline) >= 10_000:
                pipeline.execute()
    pipeline.execute()
    return lines if stream == "json" else table


def seconds(client: redis.Redis, rows: int, *command: object) -> float:
    def server_seconds() -> float:
        usage = client.info("cpu")
        return usage["used_cpu_user"] + usage["used_cpu_sys"]

    with tempfile.TemporaryDirectory() as folder:
        saved, before = Path(folder, "model"), server_seconds()
        usage = python("-m", "online_curriculum", *command, "--target", "y", "--checkpoint", saved)
        total = usage.seconds + server_seconds() - before
        loaded = checkpoint.load(saved)
        learners = loaded.values() if "--key" in command else [loaded]
        assert sum(learner.stats.seen for learner in learners) == rows
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, server(folder) as (client, url):
        for stream, keys in (("json", 0), ("fields", 0), ("keyed", 100)):
            log = fill(
                client, stream, write_log(Path(folder, "log.csv"), args.rows, 0.05, keys=keys)
            )
            flags = ["--key", "key"] if keys else []
            commands = (
                ("consume", f"{url}/{stream}", "--stop-when-idle", 0, *flags),
                ("replay", log, *flags),
            )
            rounds = [
                [seconds(client, args.rows, *c) for c in commands] for _ in range(args.rounds)
            ]
            ours, peer = (args.rows / statistics.median(side) for side in zip(*rounds, strict=True))
            ratios = sorted(replayed / consumed for consumed, replayed in rounds)
            print(
                f"Redis, {stream}: {ours:,.0f} events/s; replay of {log.suffix}: {peer:,.0f}; "
                f"ratio {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            )


if __name__ == "__main__":
    main()
