import numpy as np
import pytest

from online_curriculum import CurriculumDataset, pacing


def tenths(paced):
    rows = np.arange(10)
    return CurriculumDataset(rows[:, None] * [1.0, 2.0], rows, (9 - rows) / 10, paced)


def test_each_epoch_activates_what_the_pacing_admits():
    data = tenths(pacing.Competence(0.2, 0.1))
    assert (data.active_indices.tolist(), data.active_fraction) == ([7, 8, 9], 0.3)
    data.advance_epoch()
    assert (data.epoch, data.active_count) == (1, 4)
    assert next(iter(data)) == ({0: 6.0, 1: 12.0}, 6)


def test_a_shuffle_is_seeded_and_keeps_rows_with_their_weights():
    data, twin = tenths(pacing.SelfPaced(1.6)), tenths(pacing.SelfPaced(1.6))
    data.shuffle(seed=1)
    twin.shuffle(seed=1)
    rows = data.active_indices
    assert rows.tolist() == twin.active_indices.tolist() != sorted(rows)
    assert data.batch(range(len(data)))[1].tolist() == [y for _, y in data] == rows.tolist()
    assert data.active_weights == pytest.approx(1 - (9 - rows) / 16)


@pytest.mark.parametrize("position", [3, -1])
def test_a_position_out_of_range_is_an_error(position):
    with pytest.raises(IndexError, match=str(position)):
        tenths(pacing.Competence(0.2, 0.1)).batch([0, position])


@pytest.mark.parametrize(
    ("difficulties", "message"), [([0.1], "length"), ([0.1, 7], "0 to 1"), ([0, np.nan], "0 to 1")]
)
def test_difficulties_must_fit_the_examples(difficulties, message):
    with pytest.raises(ValueError, match=message):
        CurriculumDataset([[1], [2]], [1, 2], difficulties, pacing.Competence())


def test_numbers_beside_text_stay_numbers():
    data = CurriculumDataset([[1, "a"]], ["yes"], [0], pacing.Competence())
    assert list(data) == [({0: 1, 1: "a"}, "yes")]
