"""The covariance of a window, assembled from the offsets between cells."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter

import gda


def field(height, width, seed):
    """Three channels, tied to each other differently in each direction."""
    noise = np.random.default_rng(seed).normal(size=(height + 1, width + 2, 3))
    return noise[1:, 1:-1] + 0.6 * noise[:-1, 2:, [1, 2, 0]] - 0.3 * noise[1:, :-2] + [1, 2, 3]


def pair_by_pair(maps, window, one_divisor=False):
    cells = np.concatenate([each.reshape(-1, 3) for each in maps])
    mean = cells.mean(axis=0)

    def block(down, across):
        products = [
            np.outer(each[y, x] - mean, each[y + down, x + across] - mean)
            for each in maps
            for y, x in np.ndindex(each.shape[:2])
            if 0 <= y + down < each.shape[0] and 0 <= x + across < each.shape[1]
        ]
        return sum(products, np.zeros((3, 3))) / (len(cells) if one_divisor else len(products))

    places = list(np.ndindex(window))
    blocks = [[block(v - y, u - x) for v, u in places] for y, x in places]
    return np.tile(mean, len(places)), np.block(blocks)


@pytest.mark.parametrize("window", [(1, 1), (1, 3), (3, 1), (2, 3)])
def test_equals_a_sum_over_pairs_of_cells(window):
    maps = [field(18, 15, 0), field(9, 20, 1) + 0.2, field(1, 2, 2), field(0, 4, 3)]
    background = gda.Background.from_feature_maps(iter(maps), window)
    mean, covariance = pair_by_pair(maps, window)
    np.testing.assert_allclose(background.mean_, mean)
    np.testing.assert_allclose(background.covariance_, covariance, atol=1e-12)


def test_whitens_the_windows_of_another_map():
    background = gda.Background.from_feature_maps([field(200, 200, 0)], (3, 2))
    windows = sliding_window_view(field(200, 200, 1), (3, 2, 3)).reshape(-1, 18)
    np.testing.assert_allclose(np.cov(background.whiten(windows).T), np.eye(18), atol=0.05)


def test_an_offset_and_a_constant_channel_change_nothing():
    cells = field(30, 30, 0) + 1e9
    plain = gda.Background.from_feature_maps([cells - 1e9], 2)
    moved = gda.Background.from_feature_maps([np.dstack([cells, np.full((30, 30), 0.1)])], 2)
    w = moved.detector(np.dstack([cells[:2, :2], np.full((2, 2), 0.1)]).ravel())[0]
    expected = plain.detector(cells[:2, :2].ravel() - 1e9)[0].reshape(4, 3)
    np.testing.assert_allclose(w.reshape(4, 4), np.c_[expected, np.zeros(4)], atol=1e-6)


def test_smooth_small_maps_still_give_a_valid_covariance():
    maps = [gaussian_filter(field(6, 6, 0), (1, 1, 0))]
    assert np.linalg.eigvalsh(pair_by_pair(maps, (3, 3))[1])[0] < 0
    covariance = gda.Background.from_feature_maps(maps, 3, shrinkage=0).covariance_
    np.testing.assert_allclose(covariance, pair_by_pair(maps, (3, 3), True)[1], atol=1e-12)
    assert np.linalg.eigvalsh(covariance)[0] > 0


def test_a_window_may_be_larger_than_the_maps():
    background = gda.Background.from_feature_maps(
        [field(2, 2, seed) for seed in range(99)], (4, 5), ridge=0.1
    )
    assert background.covariance_.shape == (60, 60)
    assert not background.covariance_[:3, 6:15].any()
    assert not background.covariance_[:3, 30:].any()


@pytest.mark.parametrize(
    ("maps", "window", "message"),
    [
        ([], 2, "no cells"),
        ([np.ones((1, 1, 2))], 1, "two cells"),
        (np.ones((4, 4, 2)), 2, r"maps\[0\].*3-D"),
        ([np.ones((4, 4, 2)), np.ones((4, 4, 3))], 2, r"maps\[1\] has 3 channels"),
        ([np.full((4, 4, 2), np.nan)], 2, "NaN"),
        ([np.ones((4, 4, 2))], (2, 0), "window"),
        ([np.ones((4, 4, 2))], (2, 2, 2), "window"),
        ([np.ones((4, 4, 2))], 1000, "GB of memory"),
    ],
)
def test_bad_input(maps, window, message):
    with pytest.raises(ValueError, match=message):
        gda.Background.from_feature_maps(maps, window)


def test_a_detector_takes_windows_as_they_are_cut_from_a_map():
    cells = field(20, 30, 0)
    background = gda.Background.from_feature_maps([cells], (2, 4))
    windows = [cells[y : y + 2, 5:9] for y in range(3)]
    gaps = [window.ravel() - background.mean_ for window in windows]
    for examples, gap in [(windows, np.mean(gaps, axis=0)), (windows[0], gaps[0])]:
        w, _ = background.detector(examples)
        np.testing.assert_allclose(background.covariance_ @ w, gap, atol=1e-10)
