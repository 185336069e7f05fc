import pytest

from shortbench.reports.pictures.boards import Differences


@pytest.mark.parametrize(
    "name", ["erm", "gradient_diversity:members=8 (dead or failed runs)", "W" * 45]
)
def test_a_long_name_pushes_no_text_off_the_plot_of_differences(name):
    rows = [(name, 3.0, 1.0), ("swa", -2.0, 0.5)]
    figure = Differences({"Blind: against ERM with its defaults": rows}).draw()
    figure.draw_without_rendering()
    (axes,) = figure.axes
    for text in (axes.xaxis.label, *axes.get_yticklabels()):
        box = text.get_window_extent()
        assert 0 <= box.x0 < box.x1 <= figure.bbox.width
