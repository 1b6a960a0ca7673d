"""How the benchmarks judge and draw a figure. The figures themselves are no test's business."""

from xml.etree import ElementTree

from bench.figure import Figure, p99
from bench.plot import draw


def test_a_figure_holds_up_to_its_limit_even_when_that_is_zero():
    assert [Figure("Lost", lost, "", 0).holds for lost in (0, 1)] == [True, False]


def test_the_p99_of_200_samples_leaves_out_the_worst_two():
    assert p99(range(200, 0, -1)) == 198


def test_the_plot_names_a_miss_and_leaves_out_what_has_no_target():
    figures = [Figure("a < b", 11, "ms", 10), Figure("c", 1, "×", 2), Figure("d", 5, "ms")]
    texts = [each.text for each in ElementTree.fromstring(draw(figures)).findall("{*}text")]
    assert texts[2:] == ["a < b", "11 ms of 10 ms: missed", "c", "1× of 2×"]
