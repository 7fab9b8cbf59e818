import numpy as np
import pytest

from sparring.selfplay.ratings import elo_change, fit_ratings, score_interval


@pytest.mark.parametrize(
    ("lead", "expected"), [(0, 0.5), (400, 10 / 11), (-400, 1 / 11), (800, 100 / 101), (1e6, 1)]
)
@pytest.mark.parametrize("score", [0, 0.5, 1])
def test_each_400_points_multiply_the_odds_by_ten(lead, expected, score):
    assert elo_change(1200 + lead, 1200, score, 4) == pytest.approx(4 * (score - expected))


def test_two_players_are_rated_by_their_odds_with_one_draw_added():
    ratings = fit_ratings(np.array([[0, 0.5], [9.5, 0]]))
    assert ratings == pytest.approx([0, 400], abs=1e-3)


def test_fitting_finds_the_ratings_that_made_the_results():
    true = np.array([0.0, 350, -120, 900, 40])
    chances = 1 / (1 + 10 ** ((true - true[:, None]) / 400))
    assert fit_ratings(1e6 * chances * (1 - np.eye(5))) == pytest.approx(true, abs=0.1)


def test_perfect_records_get_finite_ratings_in_order():
    ratings = fit_ratings(20 * np.tri(20, k=-1))
    assert np.isfinite(ratings).all()
    assert (np.diff(ratings) > 0).all()


@pytest.mark.parametrize(("score", "matches"), [(0.8, 10), (0.5, 200), (0.0, 20), (1.0, 1)])
def test_the_interval_holds_the_means_that_a_score_test_accepts(score, matches):
    means = np.linspace(0, 1, 100_001)
    accepted = means[np.abs(score - means) <= 1.96 * np.sqrt(means * (1 - means) / matches)]
    assert score_interval(score, matches) == pytest.approx(accepted[[0, -1]], abs=1e-4)
