"""Ball queries against all pairs' distances."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbim.geometry.balls import ball_query


@given(st.integers(0, 999), st.integers(1, 300), st.floats(0.05, 3), st.sampled_from([1, 5, 32]), st.booleans())
def test_the_nearest_within_the_radius_and_the_group(seed, count, radius, most, has_stray):
    rng = np.random.default_rng(seed)
    points, queries = rng.uniform(-2, 2, (count, 3)).astype("f4"), rng.uniform(-3, 3, (60, 3)).astype("f4")
    points[0] += 1e6 * has_stray
    groups, query_groups = rng.integers(0, 2, count), rng.integers(0, 3, 60)
    starts, near = ball_query(queries, query_groups, points, groups, radius, most)
    for q, query in enumerate(queries):
        distances = np.where(groups == query_groups[q], np.linalg.norm(points - query, axis=1), np.inf)
        expected = [p for p in np.argsort(distances)[:most] if distances[p] <= radius]
        assert sorted(near[starts[q] : starts[q + 1]]) == sorted(expected)


def test_no_points_and_bad_arguments():
    one, group = np.zeros((1, 3)), np.zeros(1, int)
    starts, near = ball_query(one, group, one[:0], group[:0], 1, 4)
    assert starts.tolist() == [0, 0] and not len(near)
    for arguments in ((group, 0, 4), (group, 1, 0), (group - 1, 1, 4), (group[:0], 1, 4)):
        with pytest.raises(ValueError):
            ball_query(one, group, one, *arguments)
