"""Replay a log with faults, see what the gate is worth, and serve the model."""

import csv
import tempfile
from pathlib import Path

from river import datasets

from online_curriculum import checkpoint
from online_curriculum.replay import replay

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)

    # Real approval ratings, as logged by something that now and then writes -9999.
    days = list(datasets.TrumpApproval())
    with open(folder / "log.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*days[0][0], "rating", "corrected"])
        for day, (x, y) in enumerate(days):
            writer.writerow([*x.values(), -9999 if day % 100 == 99 else y, y])

    result = replay(
        folder / "log.csv",
        "rating",
        truth="corrected",
        ignore=["ordinal_date"],
        compare=True,
        dead_letter=folder / "dropped.csv",
        checkpoint=folder / "model.ckpt",
    )
    print(result.events)
    print(f"MAE with the gate:    {result.truth_metrics['MAE']:.2f}")
    print(f"MAE without the gate: {result.ungated['truth_metrics']['MAE']:.2f}")

    with open(folder / "dropped.csv", newline="") as file:
        for row in list(csv.DictReader(file))[:3]:
            print(f"Line {row['_oc_line']} ({row['_oc_reason']}): rating {row['rating']}")

    learner = checkpoint.load(folder / "model.ckpt")
    polls, rating = days[-1]
    del polls["ordinal_date"]
    print(f"The saved model predicts {learner.predict_one(polls):.1f} for a rating of {rating:.1f}")
