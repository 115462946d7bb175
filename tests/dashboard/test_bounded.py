import numpy as np

from kalmanlab_dashboard.plots.bounded import bounded, off_the_scale
from kalmanlab_dashboard.plots.series import Drawn


def test_each_brief_excursion_is_marked_at_the_limit_that_it_passes():
    x, y = np.arange(1000), np.zeros(1000)
    y[100:105], y[105:108], y[800:815] = 5, -5, 1e6
    marks = bounded("wild", Drawn((x, y), {}), -1, 1)[off_the_scale("wild")]
    np.testing.assert_array_equal(marks.columns, [[100, 105, 800], [1, -1, 1]])
