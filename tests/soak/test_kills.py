import contextlib
import os

import pytest

from tests.brokers.servers import RedisServer, Stream
from tests.soak import kills

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")]
# `scripts/soak` raises this.
KILLS = int(os.environ.get("ONLINE_CURRICULUM_TEST_KILLS", 50))


def test_a_replay_that_keeps_being_killed_ends_like_an_unbroken_one(tmp_path):
    runs = kills.soak_replay(tmp_path, KILLS)
    print(f"{KILLS} kills over {runs} replays")
    assert runs > 1, "every kill came before the end of one run"


@pytest.mark.broker
def test_a_consumer_that_keeps_being_killed_ends_like_an_unbroken_one(redis_program, tmp_path):
    with contextlib.ExitStack() as cleanup:
        cleanup.callback((server := RedisServer(redis_program, tmp_path)).stop)
        runs = kills.soak_consumer(Stream(server), tmp_path, KILLS)
    print(f"{KILLS} kills over {runs} consumers")
    assert runs > 1, "no run was outside a group"
