"""Replies that are joined, paged, partial or failed."""

import json
import random
import warnings

import pytest

from online_curriculum._reading.formats import json_documents
from online_curriculum.cli import main
from online_curriculum.replay import replay

pytestmark = pytest.mark.filterwarnings("ignore:no column became a feature")

TIMES = range(1_700_000_000, 1_700_000_040)
CAUSES = {host: random.Random(host).sample(range(99), len(TIMES)) for host in "pq"}


def series(name, host, job="node", part=slice(None)):
    values = [str(2 * a + 0.5 if name == "y" else a) for a in CAUSES[host]]
    labels = {"__name__": name, "instance": host, "job": job}
    return {"metric": labels, "values": list(zip(TIMES, values, strict=True))[part]}


def prometheus(*result, **rest):
    return {"status": "success", "data": {"resultType": "matrix", "result": result}, **rest}


def cloudwatch(host="p", part=slice(None), status="Complete", messages=(), **rest):
    result = {"Id": "m", "Label": host, "StatusCode": status, "Messages": messages}
    result |= {"time": list(TIMES)[part], "y": [a + 0.5 for a in CAUSES[host]][part]}
    return {"MetricDataResults": [result], "Messages": [], **rest}


def datapoints(host="p", part=slice(None)):
    rows = [{"time": t, "y": a + 0.5} for t, a in zip(TIMES, CAUSES[host], strict=True)]
    return {"Label": host, "Datapoints": rows[part]}


def zabbix(part, id):
    return {"jsonrpc": "2.0", "result": datapoints(part=part)["Datapoints"], "id": id}


@pytest.fixture(params=[None, 2], ids=["compact", "indented"])
def log(write, request):
    return lambda *pages: write("".join(json.dumps(p, indent=request.param) + "\n" for p in pages))


def run(log, **options):
    return replay(log, "y", time="time", model="linear", **options)


@pytest.mark.parametrize("hosts", ["p", "pq"])
def test_metrics_of_two_jobs_are_joined(log, hosts):
    causes, effects = [series("a", h, "app") for h in hosts], [series("y", h) for h in hosts]
    twin = run(log(prometheus(*[series("a", h) for h in hosts], *effects)), key="instance")
    assert (twin.events["seen"], twin.unlabelled) == (40 * len(hosts), 0)
    each = [prometheus(one) for one in effects + causes]
    for pages in [prometheus(*causes, *effects)], [prometheus(*causes), prometheus(*effects)], each:
        result = run(log(*pages), key="instance")
        assert (result.metrics, result.columns) == (twin.metrics, twin.columns)


def test_metrics_that_never_meet_are_named(log):
    causes = [series("a", host) for host in "pq"]
    for one in causes:
        one["metric"]["instance"] += ":8080"
    with pytest.warns(UserWarning, match='"a", "y" share a row; .* same "time", "instance"'):
        run(log(prometheus(*causes, series("y", "p"))), key="instance")


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        (lambda h: prometheus(series("y", h)), "instance"),
        (cloudwatch, "Label"),
        (datapoints, "Label"),
    ],
)
def test_a_label_that_differs_between_replies_is_a_column(log, reply, label):
    path = log(reply("p"), reply("q"))
    with pytest.warns(UserWarning, match=f'the times start again .* --key "{label}"'):
        assert list(run(path).columns) == [label, "time", "y"]
    assert {key: n["seen"] for key, n in run(path, key=label).keys.items()} == {"p": 40, "q": 40}


def test_replies_with_a_label_can_be_predicted(log, tmp_path):
    path, checkpoint, out = (
        log(datapoints("p"), datapoints("q")),
        tmp_path / "c",
        tmp_path / "o.csv",
    )
    run(path, key="Label", checkpoint=checkpoint)
    assert main(["predict", str(checkpoint), str(path), "--predictions", str(out)]) == 0
    assert len(out.read_text().splitlines()) == 1 + 80


@pytest.mark.parametrize(
    "pages",
    [
        [prometheus(series("y", "p", part=part)) for part in (slice(0), slice(21), slice(20, 40))],
        [cloudwatch("p", slice(20), "PartialData", NextToken="t"), cloudwatch("p", slice(20, 40))],
        [zabbix(slice(20), "one"), zabbix(slice(20, 40), "two"), zabbix(slice(0), "three")],
        [
            datapoints(part=slice(n, n + 20)) | {"n": n, "to": f"2024-05-{n + 1:02}"}
            for n in (0, 20)
        ],
    ],
)
def test_pages_are_one_series(log, pages):
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "no column became a feature")
        result = run(log(*pages))
    assert (list(result.columns), result.events["seen"], result.unlabelled) == (
        ["time", "y"],
        40,
        0,
    )


def test_a_file_that_has_gained_a_page_is_resumed(log, tmp_path):
    parts = slice(30), slice(30, 40)
    pages = [prometheus(*(series(n, h, n, part) for n in "ay" for h in "pq")) for part in parts]
    run(log(pages[0]), key="instance", checkpoint=tmp_path / "run.ckpt")
    resumed = run(log(*pages), key="instance", checkpoint=tmp_path / "run.ckpt")
    assert resumed.metrics == run(log(*pages), key="instance").metrics


def test_two_series_that_nothing_tells_apart_end_the_run(log):
    pages = [prometheus(series("y", host) | {"metric": {"__name__": "y"}}) for host in "pq"]
    with pytest.raises(ValueError, match='two series of "y" have the same labels and times'):
        run(log(*pages))


def test_the_pages_of_a_file_share_a_limit(log, monkeypatch):
    monkeypatch.setattr(json_documents, "MAX_DOCUMENT", 100_000)
    with pytest.raises(ValueError, match="the limit for a reply's pages"):
        run(log(*[datapoints()] * 100))


@pytest.mark.parametrize(
    "failure",
    [
        {"status": "error", "errorType": "bad_data", "error": 'no "such" thing'},
        prometheus(series("y", "p"), status="error", errorType="timeout", error='no "such" thing'),
        {"jsonrpc": "2.0", "error": {"code": -32602, "data": 'no "such" thing'}, "id": 1},
        cloudwatch("p", slice(0), "Forbidden", [{"Code": "x", "Value": 'no "such" thing'}]),
        cloudwatch("p", slice(9), "InternalError", [{"Code": "x", "Value": 'no "such" thing'}]),
        {"code": "invalid", "message": 'no "such" thing'},
        {"Error": {"Code": "Throttling", "Message": 'no "such" thing'}},
    ],
)
def test_a_failed_reply_ends_the_run_with_the_servers_words(log, failure):
    for pages in [failure], [datapoints(), failure]:
        with pytest.raises(ValueError, match=r'the server reports a failure: .*no "such" thing'):
            run(log(*pages))


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (prometheus(series("y", "p"), warnings=["a store is down"]), "a store is down"),
        (prometheus({"metric": {}, "histograms": [[1, {}]]}, series("y", "p")), "histograms"),
        (cloudwatch(NextToken="t"), "the last page has a NextToken"),
        (cloudwatch(status="PartialData"), r"PartialData for m \(p\)"),
        (cloudwatch(messages=[{"Code": "x", "Value": "divided by 0"}]), "divided by 0"),
        (cloudwatch(Messages=[{"Code": "x", "Value": "too many metrics"}]), "too many metrics"),
    ],
)
def test_a_partial_reply_is_named_and_its_rows_are_read(log, reply, words):
    with pytest.warns(UserWarning, match=words) as told:
        assert run(log(reply)).events["seen"] == 40
    assert not any("share a row" in str(warning.message) for warning in told)


@pytest.mark.parametrize("rest", [{}, {"errorType": "x", "a": 1}, {"errorType": "x", "y": 1.5}])
def test_an_event_with_an_error_is_an_ordinary_row(log, rest):
    event = {"status": "error", "error": "offline"} | rest
    result = replay(log(event, {"a": 2, "y": 0.5}, event), "y")
    assert result.events["seen"] + result.unlabelled == 3
    assert result.events["rejected"] == 0


def test_a_reply_may_be_longer_than_a_line_but_has_a_limit(read, monkeypatch):
    text = json.dumps({"rows": [{"a": 1.5, "y": 0.5}, {"a": 2.5, "y": 1.5}] * 30_000})
    assert len(read(text)) == 60_000
    monkeypatch.setattr(json_documents, "MAX_DOCUMENT", 100_000)
    with pytest.raises(ValueError, match="the limit for a reply"):
        read(text)
