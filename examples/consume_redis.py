"""Learn from a Redis stream, stop halfway, and go on from the checkpoint.

    python examples/consume_redis.py

It needs the extra `redis`, and `redis-server` or `valkey-server`, which it starts for itself.
"""

import asyncio
import json
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry
from river import datasets

from online_curriculum.brokers import RedisSource, consume


def demonstrate(port, checkpoint):
    # The retries give the server time to start.
    client = redis.Redis("127.0.0.1", port, retry=Retry(ConstantBackoff(0.1), 100))
    source = RedisSource(f"redis://127.0.0.1:{port}/polls")

    def send_and_consume(messages):
        for message in messages:
            client.xadd("polls", {"data": message})
        # A service leaves out `stop_when_idle`, and runs until it is cancelled.
        consuming = consume(
            source, "approval", checkpoint=checkpoint, predictions="forecasts", stop_when_idle=0
        )
        print(asyncio.run(consuming).stats)

    polls = [{**x, "approval": y} for x, y in datasets.TrumpApproval()]
    for poll in polls[150::200]:
        poll["approval"] = -9999
    unlabelled = {name: value for name, value in polls[-1].items() if name != "approval"}

    send_and_consume(map(json.dumps, polls[:500]))
    send_and_consume([*map(json.dumps, polls[500:]), "{broken", json.dumps(unlabelled)])

    [(_, last)] = client.xrevrange("forecasts", count=1)
    print(f"Forecast for the unlabelled poll: {json.loads(last[b'data'])['prediction']:.1f}")
    for letter in map(json.loads, Path(f"{checkpoint}.dead.jsonl").read_text().splitlines()):
        print("Not learned:", letter.get("approval", letter.get("_oc_text")), letter["_oc_reason"])


def main():
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        sys.exit("install redis-server or valkey-server")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
            try:
                demonstrate(port, Path(folder, "polls.ckpt"))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
