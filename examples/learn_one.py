"""Put a gate and an annealed teacher in a River pipeline."""

from river import datasets, linear_model, metrics, preprocessing

from online_curriculum import CurriculumRegressor, teachers


def new_model():
    teacher = teachers.Momentum(lr=0.001, halve_after=5000, inertia=0.9)
    regression = linear_model.LinearRegression(teacher, intercept_lr=0.1)
    return preprocessing.StandardScaler() | regression


def report(event, reason):
    print(f"dropped event {event.index}, y = {event.y}: {reason}")


bare, gated = new_model(), CurriculumRegressor(new_model(), on_drop=report)
for name, model in [("bare", bare), ("gated", gated)]:
    error = metrics.MAE()
    for day, (x, y) in enumerate(datasets.TrumpApproval()):
        error.update(y, model.predict_one(x))
        model.learn_one(x, -9999 if day % 200 == 100 else y)
    print(name, error)

gated.flush()
print(gated.stats)
