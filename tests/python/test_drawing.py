"""What a drawing shows, and where."""

import numpy as np
import pytest

import tachy
from tachy import Prediction

BLACK = np.zeros((300, 400), np.uint8)


def drawn(*predictions):
    return tachy.draw(BLACK, predictions)


def test_labels_never_cover_each_other():
    random = np.random.default_rng(0)
    for _ in range(20):
        corners = random.integers((0, 20), (60, 80), (6, 2))
        boxes = [
            Prediction(index, "person", 0.5, (x, y, x + 200, y + 150))
            for index, (x, y) in enumerate(corners)
        ]
        # Black is text here. A label that lay over another would hide some.
        white = np.full_like(BLACK, 255)
        dark = [np.sum(tachy.draw(white, boxes[:count]).max(2) < 128) for count in (1, 6)]
        assert dark[1] == pytest.approx(6 * dark[0], rel=0.02)


def test_a_mask_is_tinted_inside_and_nowhere_else():
    mask = np.zeros((300, 400), bool)
    mask[100:200, 150:250] = True
    tinted = drawn(Prediction(0, "road", 0.5, mask=mask)).any(2)
    assert tinted[mask].all()
    tinted[99:201, 149:251] = False
    assert not tinted[30:].any()
    with pytest.raises(tachy.Error, match="mask of the picture's size"):
        drawn(Prediction(0, "road", 0.5, mask=mask[1:]))


def test_a_skeleton_joins_only_the_points_that_are_seen():
    points = np.zeros((17, 3), np.float32)
    points[5], points[7], points[9] = (100, 100, 1), (200, 100, 1), (200, 200, 0.1)
    picture = drawn(Prediction(0, "person", 0.5, keypoints=points)).any(2)
    assert picture[100, 100:200].all()
    assert not picture[110:].any()


def test_a_positive_angle_turns_clockwise():
    picture = drawn(Prediction(0, "", 0.5, (100, 148, 300, 152), angle=np.pi / 4)).any(2)
    assert picture[195:205, 245:255].any()
    assert not picture[95:105, 245:255].any()


def test_impossible_places_draw_nothing_wrong():
    for value in (np.nan, np.inf, -1e30):
        points = np.full((17, 3), [value, 5, 1], np.float32)
        picture = drawn(
            Prediction(0, "a", 0.5, (value, 0, 9, value), keypoints=points, angle=value)
        )
        assert not picture[60:, 100:].any()
