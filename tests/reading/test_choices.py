import pandas
import pytest

from online_curriculum.replay import replay

LOG = "temp,temp_qual,ph,ph_qual,equal,y\n1,2,3,4,5,0.5\n"


@pytest.mark.parametrize(
    ("options", "features"),
    [
        ({"features": ["PH", "temp"]}, ["temp", "ph"]),
        ({"features": "temp*"}, ["temp", "temp_qual"]),
        ({"features": "*"}, ["temp", "temp_qual", "ph", "ph_qual", "equal"]),
        ({"ignore": "*_QUAL"}, ["temp", "ph", "equal"]),
        ({"features": "temp*", "ignore": "*_qual"}, ["temp"]),
        ({"features": "temp*", "ignore": "temp"}, ["temp_qual"]),
        ({"features": ["ph_qual", "t*"], "ignore": "*_qual"}, ["temp", "ph_qual"]),
        ({"features": "ph_qual", "category": "*_qual"}, ["ph_qual=4"]),
        ({"ignore": "*", "category": "ph"}, ["ph=3"]),
        ({"features": "p*", "category": "*", "number": "ph"}, ["ph", "ph_qual=4"]),
    ],
)
def test_names_and_globs_choose_the_features(read, options, features):
    [(x, y)] = read(LOG, **options)
    assert (list(x), y) == (features, 0.5)


def test_a_real_columns_name_is_no_glob(read):
    log = "a[0],a0,x*,x1,y\n1,2,3,4,0.5\n"
    assert read(log, ignore=["a[0]", "x*"]) == [({"a0": 2, "x1": 4}, 0.5)]
    assert read(log, features=["a[0]", "x*"]) == [({"a[0]": 1, "x*": 3}, 0.5)]


@pytest.mark.parametrize("flag", ["features", "ignore", "category", "number"])
def test_a_glob_that_matches_nothing_lists_the_columns(read, flag):
    with pytest.raises(ValueError, match=rf'--{flag} "z\*" .* the columns are "temp", "temp_qual"'):
        read(LOG, **{flag: "z*"})


def test_features_decide_on_keys_that_come_later_and_say_what_is_left_out(read, write):
    log = '{"a1": 1, "b": 2, "y": 0.5}\n' * 1100 + '{"a2": {"c": 3}, "b": 2, "d": 4, "y": 0.5}\n'
    assert read(log, features="a?")[-1] == ({"a2.c": 3}, 0.5)
    assert replay(write(log), "y", features="a?").columns["b"] == "left out (not in --features)"


def test_a_named_feature_is_kept_even_if_it_looks_like_an_identifier(read):
    frame = pandas.DataFrame({"user_id": i, "shop": f"s{i}", "y": 0.5} for i in range(50))
    assert read(frame, features=["user_id", "shop"])[0] == ({"user_id": 0, "shop=s0": 1}, 0.5)
