"""Learn from labels that come in rows of their own, then serve the model."""

import json
import random
import tempfile
from pathlib import Path

from online_curriculum.replay import replay
from online_curriculum.serving import Predictor

# Each order is logged as it leaves, and again when it has been delivered, if it ever is.
rng, rows = random.Random(0), []
for order in range(2000):
    km, vehicle = rng.uniform(1, 10), rng.choice(["bike", "van"])
    minutes = 5 + 3 * km + 4 * (vehicle == "van") + rng.gauss(0, 1)
    rows.append({"order": order, "at": 60 * order, "km": km, "vehicle": vehicle})
    if order % 200:
        rows.append({"order": order, "at": 60 * (order + minutes), "minutes": minutes})
rows.sort(key=lambda row: row["at"])

with tempfile.TemporaryDirectory() as folder:
    log, model = Path(folder, "orders.jsonl"), Path(folder, "model.ckpt")
    log.write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = replay(log, "minutes", id="order", time="at", label_timeout="2h", checkpoint=model)
    predictor = Predictor(model)

print(f"learned: {result.events['learned']}, expired: {result.reasons['expired']}")
print(f"5 km by van: {predictor.predict_one({'km': '5', 'vehicle': 'Van'}):.0f} minutes")
