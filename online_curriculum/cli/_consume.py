"""`online-curriculum consume`."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import logging
import signal
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import Any

from online_curriculum import _options, brokers
from online_curriculum.cli import _flags


def add_parsers(commands: Any) -> None:
    parser = commands.add_parser(
        "consume",
        help="learn from a Kafka topic or a Redis stream",
        description="Predict each message, then learn it through the gate, until stopped.",
        usage="%(prog)s URL --target COLUMN --checkpoint FILE [options]",
    )
    parser.add_argument(
        "url", metavar="URL", help="kafka://HOST:PORT/TOPIC or redis://HOST:PORT[/DB]/STREAM"
    )
    add = _flags.add(parser, brokers.ConsumerSettings)[_options.RUN].add_argument
    add("--group", metavar="NAME", help="divide the messages with other consumers of this name")
    add(
        "--client-option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an option of librdkafka or redis-py; can be repeated",
    )
    add("--client-config", metavar="FILE", help="such options, one a line: the place for passwords")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    scheme = args.url.partition("://")[0].lower()
    if not scheme.startswith(("kafka", "redis", "valkey")):
        raise ValueError("the URL must start with kafka://, redis://, rediss:// or valkey://")
    kind = brokers.KafkaSource if scheme.startswith("kafka") else brokers.RedisSource
    source = kind(args.url, group=args.group, options=dict(_client_options(args)))
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    options = _flags.given(args, brokers.ConsumerSettings)
    asyncio.run(_until_signalled(brokers.consume(source, **options)))


def _client_options(args: argparse.Namespace) -> Iterator[tuple[str, str]]:
    entries = []
    if path := args.client_config:
        try:
            lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
        except UnicodeError:
            raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None
        entries = [
            (f"{path}, line {number}", line)
            for number, line in enumerate(lines, 1)
            if line.strip() and not line.lstrip().startswith("#")
        ]
    for place, entry in (*entries, *(("--client-option", o) for o in args.client_option)):
        key, equals, value = entry.partition("=")
        if not equals or len(key.split()) != 1:
            raise ValueError(f"{place}: write KEY=VALUE")  # The entry may be a password.
        yield key.strip(), value.strip()


async def _until_signalled(consuming: Coroutine[Any, Any, Any]) -> None:
    task, loop = asyncio.create_task(consuming), asyncio.get_running_loop()

    def stop() -> None:
        if not task.cancelling():  # A second signal must not cut the last commit short.
            task.cancel()

    # Windows has no such handlers, and `asyncio.run` cancels on Ctrl-C there.
    with contextlib.suppress(NotImplementedError):
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop)
    with contextlib.suppress(asyncio.CancelledError):
        await task
