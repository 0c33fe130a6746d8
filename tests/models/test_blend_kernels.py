import numba
import numpy as np
import pytest

from online_curriculum import models

predict, update = models.blend_kernels().predict, models.blend_kernels().update


@numba.njit
def learn_block(filters, codes, values, targets, answers, start):
    for row in range(start, len(targets)):
        prediction = predict(filters, codes, values[row])
        answers[row] = prediction.answer[0]
        if not update(filters, codes, prediction, targets[row], 1.0):
            return row
    return len(targets)


@pytest.mark.slow
@pytest.mark.parametrize("classifies", [False, True])
def test_a_compiled_loop_gives_the_same_bits(classifies):
    rng, names = np.random.default_rng(0), ["c", "a", "b"]
    values = rng.normal(size=(2000, 3))
    targets = 1.0 * (values.sum(1) > 0) if classifies else values.sum(1)
    values[rng.random(values.shape) < 0.1] = np.nan
    xs = [dict(zip(names, row, strict=True)) for row in values.tolist()]
    kind = models.BlendClassifier if classifies else models.BlendRegressor
    looped, plain, expected = kind(), kind(), []
    for x, y in zip(xs, targets, strict=True):
        expected.append(plain.predict_proba_one(x)[True] if classifies else plain.predict_one(x))
        plain.learn_one(x, y)

    blend, answers, row, handed = models.blend_of(looped), np.empty(len(xs)), 0, 0
    while row < len(xs):
        codes = np.array([blend.cell(name, 0.0)[0] for name in names])
        row = learn_block(blend.filters, codes, values, targets, answers, row)
        if row < len(xs):
            looped.learn_one(xs[row], targets[row])
            row, handed = row + 1, handed + 1
    assert answers.tolist() == expected
    assert handed < 20
