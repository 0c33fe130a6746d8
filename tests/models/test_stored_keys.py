"""A public class is pickled with its attributes, so renaming one would break stored models."""

import pytest

from online_curriculum import models, teachers

RATE = "lr halve_after floor _started_at"
TEACHER = "n_iterations _warned _latents _latent_events"
COASTING = f"{RATE} {TEACHER} inertia _velocities _event_is_awake"
KEYS = {
    teachers.AnnealedRate: RATE,
    teachers.GradientDescent: f"{TEACHER} lr",
    teachers.AnnealedGradientDescent: f"{RATE} {TEACHER}",
    teachers.Momentum: COASTING,
    teachers.Nesterov: f"{COASTING} lagged _model_looks_ahead",
    teachers.AdaGrad: f"{TEACHER} lr epsilon lagged _squares",
    teachers.Cocob: f"{TEACHER} alpha _accounts _last_features",
    models.BlendRegressor: "_blend",
    models.BlendClassifier: "multiclass _blend",
    models.Scaler: "bias moments",
    models.SeasonalForecaster: "regressor format _series",
}


@pytest.mark.parametrize("kind", KEYS)
def test_the_stored_keys_stay_the_same(kind):
    assert set(kind().__getstate__()) == set(KEYS[kind].split())


def test_the_blend_is_stored_as_named_arrays():
    arrays = models.BlendRegressor().__getstate__()["_blend"]["arrays"]
    assert " ".join(arrays) == "w P keys table columns regret usual_error figures"
