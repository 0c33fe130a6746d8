"""Let replay choose a teacher for a linear model, then build the model that won in Python."""

from river import datasets, evaluate, metrics

from online_curriculum import CurriculumRegressor, models
from online_curriculum.replay import replay

polls = datasets.TrumpApproval()
linear = replay(polls.path, "five_thirty_eight", model="linear")
raced = replay(polls.path, "five_thirty_eight", teacher="auto")
print(f"unraced MAE: {linear.metrics['MAE']:.2f}")
print(f"raced MAE: {raced.metrics['MAE']:.2f}, won by --teacher {raced.teacher}")
print(f"baseline MAE: {raced.baseline['MAE']:.2f} ({raced.baseline_name})")

learner = CurriculumRegressor(models.regressor("linear", teacher=raced.teacher))
print("Python", evaluate.progressive_val_score(polls, learner, metrics.MAE()))
