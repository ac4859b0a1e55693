import numpy as np
import pytest

from mace_causal import datasets
from mace_causal.spec.errors import RecourseError


def least_squares(target, *columns):
    return np.linalg.lstsq(np.column_stack([*columns, np.ones(len(target))]), target, rcond=None)[0]


def test_german_credit_has_the_known_equations_and_ranges():
    data = datasets.german_credit()
    assert data.shape == (1000, 21)
    credit = least_squares(data.credit, data.sex == "male", data.age)
    assert credit == pytest.approx([552.439, 4.48477, 2730.66], rel=5e-6)
    assert least_squares(data.duration, data.credit) == pytest.approx([0.00266995, 12.1689], rel=5e-6)
    ranges = data[["age", "credit", "duration"]].agg(["min", "max"]).to_dict("list")
    assert ranges == {"age": [19, 75], "credit": [250, 18424], "duration": [4, 72]}
    assert data.iloc[:, -1].value_counts().to_dict() == {1: 700, 0: 300}


def test_german_credit_holds_the_person_in_the_paper():
    assert datasets.german_credit().iloc[321, :4].tolist() == ["male", 32, 1938, 24]


def test_none_is_a_category_of_german_credit():
    data = datasets.german_credit()
    assert not data.isna().any().any()
    assert (data.checking == "none").sum() == 394


def test_adult_joins_train_and_test_and_keeps_its_gaps():
    data = datasets.adult()
    assert data.shape == (48842, 14)
    assert data.iloc[:, -1].value_counts().to_dict() == {0: 37155, 1: 11687}
    gaps = data.isna().sum()
    assert gaps[gaps > 0].to_dict() == {"workclass": 2799, "occupation": 2809, "native_country": 857}


def test_salary_and_balance_follows_the_papers_model():
    data = datasets.salary_and_balance(20_000, seed=1)
    assert data.dtypes.to_dict() == {"salary": float, "balance": float, "approved": np.int64}
    assert (data.salary % 10_000 == 0).all()
    assert data.salary.mean() == pytest.approx(100_000, rel=0.01)
    assert data.salary.std() == pytest.approx(10_000 * 10**0.5, rel=0.03)
    assert (data.balance - 0.3 * data.salary).std() == pytest.approx(2_500, rel=0.03)
    score = data.salary + 5 * data.balance
    assert score[data.approved == 0].max() < 225_000 <= score[data.approved == 1].min()


def test_salary_and_balance_depends_on_the_seed_alone():
    assert datasets.salary_and_balance().equals(datasets.salary_and_balance(1000, 0))
    assert not datasets.salary_and_balance().equals(datasets.salary_and_balance(seed=1))


def test_a_negative_size_is_refused():
    with pytest.raises(RecourseError, match="n must be a whole number"):
        datasets.salary_and_balance(-1)
