"""What the features add to the series, so that one known ahead counts at any horizon.

The smoothers run on the series without that sum. Each feature's effect is learned from their
errors by a Kalman filter with a diagonal covariance, in units of the feature's usual move.
"""

from __future__ import annotations

import numpy as np

from online_curriculum._compiling import inner

from ._state import CENTRE, EFFECT, MOVES, SMOOTHED, USUAL_MOVE, VARIANCE, Array, Record

# A feature counts as at most so many of its usual moves from its recent values.
_FARTHEST = 10.0
# The process noise, which lets an effect drift.
_DRIFT = 1e-5
# A feature's centre is the mean of about so many of its values.
_CENTRE_MEMORY = 200


@inner
def total(s: Record, features: Array, x: Array) -> float:
    """The sum of the effects, which is never more than the range of the series."""
    effect = 0.0
    for j in range(len(x)):
        effect += features[j, EFFECT] * (x[j] - features[j, CENTRE])
    span = max(s.highest - s.lowest, 0.0)
    return min(max(effect, -span), span)


@inner
def learn(s: Record, features: Array, x: Array, error: float, level_gain: float) -> None:
    """The smoothers' level, with that gain, has already taken up what a feature did of late."""
    usual, z, variance = s.usual_error[0], np.zeros(len(x)), 0.0
    for j, row in enumerate(features):
        if row[MOVES]:
            z[j] = min(max((x[j] - row[SMOOTHED]) / row[USUAL_MOVE], -_FARTHEST), _FARTHEST)
            variance += row[VARIANCE] * z[j] ** 2
    # An error above the usual counts as noisier, after Huber.
    variance += abs(error) / usual if abs(error) > usual > 0 else 1.0
    for j, row in enumerate(features):
        if z[j]:
            gain = row[VARIANCE] * z[j] / variance
            row[EFFECT] += gain * error / row[USUAL_MOVE]
            row[VARIANCE] = row[VARIANCE] * (1 - gain * z[j]) + _DRIFT
        row[SMOOTHED] += level_gain * (x[j] - row[SMOOTHED])
        row[CENTRE] += (x[j] - row[CENTRE]) / min(s.count + 1, _CENTRE_MEMORY)
