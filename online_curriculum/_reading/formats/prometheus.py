"""Turns the series that Prometheus returns into rows, with a column for each metric."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._names import fold
from .._rows import InputError, listed, quoted, warn


class Series(NamedTuple):
    metric: str
    labels: dict[str, str]
    samples: dict[float, Any]


def read_series(result: Any) -> Iterator[Series]:
    """The series of a range or an instant query. Native histograms are left out."""
    try:
        for series in result:
            labels = {name: str(value) for name, value in dict(series["metric"]).items()}
            metric = labels.pop("__name__", "value")
            if series.keys() & {"histogram", "histograms"}:
                warn(f"the native histograms of {quoted(metric)} are left out", "")
                series.setdefault("values", [series["value"]] if "value" in series else [])
            pairs = series["values"] if "values" in series else [series["value"]]
            yield Series(metric, labels, dict(sorted(pairs)))
    except (KeyError, TypeError, ValueError):
        raise InputError("a series from Prometheus has no [time, value] pairs") from None


def differing(label_sets: Sequence[dict[str, Any]]) -> set[str]:
    """The labels that are not the same in all the sets."""
    names = {name for labels in label_sets for name in labels}
    return {name for name in names if len({labels.get(name) for labels in label_sets}) > 1}


def rows(found: Sequence[Series], target: str, named: set[str]) -> Iterator[dict[str, Any]]:
    """Join the metrics by time, and by the labels that tell two series of one metric apart.

    A row has those labels and the `named` ones. Where metrics disagree on a label, the `target`
    metric's value counts. Rows keep the order of the pages, so that a file can be resumed when
    more pages have been added.
    """
    found, by_metric = [series for series in found if series.samples], defaultdict(list)
    for series in found:
        by_metric[series.metric].append(series.labels)
    keys = sorted({name for labels in by_metric.values() for name in differing(labels)})
    labels: dict[tuple[Any, ...], dict[str, Any]] = defaultdict(lambda: dict.fromkeys(keys))
    tables: dict[tuple[Any, ...], dict[float, dict[str, Any]]] = defaultdict(dict)
    for series in sorted(found, key=lambda series: fold(series.metric) == target):
        key = tuple(map(series.labels.get, keys))
        labels[key] |= {n: v for n, v in series.labels.items() if n in keys or fold(n) in named}
        _add_samples(series, tables[key])
    met = (len(row.keys() & by_metric) > 1 for table in tables.values() for row in table.values())
    if len(by_metric) > 1 and not any(met):
        cause = f"no two of the metrics {listed([*by_metric])} share a row"
        warn(cause, f"query them with the same {listed(['time', *keys])}")
    unused = {key: sorted(table, reverse=True) for key, table in tables.items()}
    for series in found:
        key, last = tuple(map(series.labels.get, keys)), max(series.samples)
        while unused[key] and unused[key][-1] <= last:
            yield labels[key] | tables[key][unused[key].pop()]


def _add_samples(series: Series, table: dict[float, dict[str, Any]]) -> None:
    """Add a series to the rows of a table, by time.

    Pages may overlap, and may then disagree about the one sample that was still coming in. More
    conflicts than that mean two different series.
    """
    conflicts = 0
    for time, value in series.samples.items():
        row = table.setdefault(time, {"time": time})
        conflicts += row.setdefault(series.metric, value) != value
    if conflicts > 1:
        cause = f"two series of {quoted(series.metric)} have the same labels and times"
        raise InputError(cause, advice="give each a name or a label, as label_replace does")
