"""Write the made-up logs that the manual uses into the current folder."""

import csv
import datetime
import json
import math
import random
from pathlib import Path

START = datetime.datetime(2024, 3, 1)
NO_READING = -9999


def pump(rng, heat=4.0):
    """A pump's temperature every ten minutes. Its sensor fails now and then."""
    for n in range(3000):
        flow = rng.uniform(2, 8)
        air = 10 - 5 * math.cos(n * math.pi / 72) + rng.gauss(0, 1)
        temp = 15 + heat * flow + air + rng.gauss(0, 1)
        if n == 1500:  # This one is real: the pump ran dry.
            temp = 112
        if n % 250 == 200 or 2000 <= n < 2040:
            temp = NO_READING
        time = START + datetime.timedelta(minutes=10 * n)
        yield {"time": time, "flow": round(flow, 2), "air": round(air, 1), "temp": round(temp, 1)}


def load(rng):
    """Requests in each hour, with a daily rhythm, quiet weekends and a few outages."""
    for n in range(24 * 70):
        time = START + datetime.timedelta(hours=n)
        usual = (900 - 500 * math.cos(n * math.pi / 12)) * (0.6 if time.weekday() > 4 else 1)
        requests = NO_READING if n % 400 > 395 else round(usual + rng.gauss(0, 20))
        yield {"time": time, "requests": requests}


def orders(rng):
    """Each order as it leaves, and again once it has been delivered. A few never are."""
    for order in range(2000):
        km, vehicle = round(rng.uniform(1, 10), 1), rng.choice(["bike", "van"])
        minutes = round(5 + 3 * km + 4 * (vehicle == "van") + rng.gauss(0, 1), 1)
        left = START + datetime.timedelta(minutes=order)
        yield {"order": order, "time": str(left), "km": km, "vehicle": vehicle}
        if order % 200:
            arrived = left + datetime.timedelta(seconds=round(60 * minutes))
            yield {"order": order, "time": str(arrived), "minutes": minutes}


def clicks(rng):
    """Each view of an advert, and for a few a click some time after."""
    for view in range(6000):
        site, position = rng.randrange(40), rng.randint(1, 5)
        shown = START + datetime.timedelta(seconds=5 * view)
        yield {"view": view, "time": str(shown), "site": f"site-{site}", "position": position}
        if rng.random() < (0.3 if site % 5 == 2 else 0.06) / position:
            clicked = shown + datetime.timedelta(seconds=1 + round(rng.expovariate(1 / 100)))
            yield {"view": view, "time": str(clicked), "clicked": 1}


def write_lines(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_table(name, rows):
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def by_time(rows):
    return sorted(rows, key=lambda row: row["time"])


rng = random.Random(0)
write_table("pump.csv", list(pump(rng)))
heats = {"east": 4.0, "north": 1.0, "west": 7.0}
write_table("pumps.csv", by_time({"pump": p} | row for p in heats for row in pump(rng, heats[p])))
write_table("load.csv", list(load(rng)))
write_lines("orders.jsonl", by_time(orders(rng)))
write_lines("clicks.jsonl", by_time(clicks(rng)))
print("Wrote pump.csv, pumps.csv, load.csv, orders.jsonl and clicks.jsonl.")
