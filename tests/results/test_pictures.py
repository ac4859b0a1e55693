import random
from html.parser import HTMLParser
from itertools import combinations

import matplotlib._pylab_helpers
import pytest
from matplotlib.colors import to_hex
from matplotlib.patches import FancyBboxPatch

import mace_causal as mc
from mace_causal.results.pictures.graph import BLUE, RED
from mace_causal.results.pictures.layout import lay_out
from mace_causal.studies.refit import insurance

ODD = r"<b>$\frac{$"


@pytest.fixture(scope="module")
def loan():
    return mc.Problem(
        f"salary + 5 * `{ODD}` >= 225000",
        features={"salary": mc.Feature(bounds=(0, 200_000)), ODD: mc.Feature(bounds=(0, 60_000))},
        scm=mc.SCM({ODD: "0.3 * salary"}),
    )


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def outline(figure, name):
    axes = figure.axes[0]
    x, y = next(text.get_position() for text in axes.texts if text.get_text() == name)
    (box,) = (p for p in axes.patches if isinstance(p, FancyBboxPatch) and p.get_bbox().contains(x, y))
    return to_hex(box.get_edgecolor())


def test_a_plan_is_drawn_with_its_action_and_consequence_and_names_stay_text(loan):
    open_figures = matplotlib._pylab_helpers.Gcf.get_num_fig_managers()
    figure = loan.solve({"salary": 75_000, ODD: 25_000}).plot()
    assert {"75,000 → 85,000", "25,000 → 28,000", ODD} <= set(texts(figure))
    assert outline(figure, "salary") == BLUE != outline(figure, ODD)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert matplotlib._pylab_helpers.Gcf.get_num_fig_managers() == open_figures


def test_results_without_a_plan_are_drawn_too(loan):
    accepted, bad = loan.solve_many([{"salary": 200_000, ODD: 25_000}, {}])
    stuck = mc.Problem("x >= 2", features={"x": mc.Feature(bounds=(0, 1))}).solve({"x": 0})
    for result, title in ((accepted, "Already accepted"), (bad, "Error: "), (stuck, "Infeasible")):
        assert texts(result.plot())[0].startswith(title)
        assert title.strip(": ") in result._repr_html_()


def test_the_stability_picture_marks_the_unstable_and_the_hidden():
    figure = insurance().stability().plot()
    assert outline(figure, "minivan") == RED
    assert outline(figure, "owner_drives") == BLUE
    assert texts(figure).count("cause") == 2
    assert {"hidden", "outcome", "open path", "no equation"} <= set(texts(figure))


def test_notebook_html_keeps_names_as_text(loan):
    tags, words, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), words.append
    parser.feed(loan.solve({"salary": 75_000, ODD: 25_000})._repr_html_())
    assert "b" not in tags
    assert words[-8:] == ["salary", "75,000", "85,000", "action", ODD, "25,000", "28,000", "follows"]


@pytest.mark.parametrize("seed", range(8))
def test_boxes_keep_apart_and_arrows_pass_between_them(seed):
    chance = random.Random(seed)
    sizes = {f"x{at}": (chance.uniform(30, 140), chance.uniform(20, 60)) for at in range(15)}
    edges = [edge for edge in combinations(sizes, 2) if chance.random() < 0.05 + seed / 30]
    layout = lay_out(sizes, edges)

    def touches(name, x, y, wide=0, high=0):
        (cx, cy), (w, h) = layout.centres[name], sizes[name]
        return abs(x - cx) < (w + wide) / 2 and abs(y - cy) < (h + high) / 2

    assert not any(touches(a, *layout.centres[b], *sizes[b]) for a, b in combinations(sizes, 2))
    assert set(layout.routes) == set(edges)
    for edge, route in layout.routes.items():
        assert route[0][0] < route[-1][0]
        for (left, y), (right, _) in zip(route[::2], route[1::2], strict=True):
            assert not any(touches(n, (left + right) / 2, y, right - left) for n in sizes if n not in edge)
