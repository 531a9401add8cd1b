"""The content of the figures of a fit, and their effect on matplotlib's global state."""

import io
import re
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

import bayes_wordiff as bw
from bayes_wordiff.plots import fonts, style

# Matplotlib reports a glyph that is missing from a label's fonts as a UserWarning.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
WORDS = ["$x$", r"$\frac", "50%_#&", "東京", "a\tb", "<script>"]


@pytest.fixture(scope="module")
def corpus():
    return bw.simulate(6, 400, 0.3, min_mean=300, missing=0.1, seed=1)


@pytest.fixture(scope="module")
def fit(corpus):
    return bw.fit(
        corpus.to_frame().set_axis(WORDS, axis=1), method="marginal", normalisation="constant", chains=2, progress=False
    )


def write_font(path, character):
    """Write a TrueType font whose only character is drawn as a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((100, 0))
    pen.lineTo((500, 700))
    pen.lineTo((900, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(character): "triangle"})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": f"A Sans {path.stem}", "styleName": "Regular", "psName": path.stem})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


@pytest.fixture
def unregistered_fonts(tmp_path, monkeypatch):
    """Simulate two CJK fonts that were installed after matplotlib cached its list of fonts."""
    paths = [write_font(tmp_path / "FirstFont.ttf", "東"), write_font(tmp_path / "SecondFont.ttf", "京")]
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    fonts._load_character_maps.cache_clear()
    yield
    fonts._load_character_maps.cache_clear()


def render_and_get_text(figure):
    assert isinstance(figure, Figure)
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    return " ".join(text.get_text() for text in figure.findobj(Text))


def get_rc_params():
    return dict(matplotlib.rcParams) | {"backend": None}


def test_posterior_density_has_unit_area_and_reference_lines(fit):
    figure = bw.plots.beta(fit)
    density, *reference_lines = figure.axes[0].lines
    assert [line.get_xdata()[0] for line in reference_lines] == [0, 0.5, 1]
    assert fit.beta.format_rounded()[1] in render_and_get_text(figure)
    assert np.trapezoid(density.get_ydata(), density.get_xdata()) == pytest.approx(1, abs=0.01)


def test_words_are_rendered_literally_and_rc_params_are_unchanged(fit):
    initial_rc_params = get_rc_params()
    text = render_and_get_text(bw.plots.word_betas(fit))
    assert all(word in text for word in ("$x$", r"$\frac", "50%_#&", "a?b"))
    assert "東京" in text or "U+6771" in text
    assert r"$\frac" in render_and_get_text(bw.plots.word(fit, r"$\frac"))
    assert "beta_spread" in render_and_get_text(bw.plots.diagnostics(fit))
    assert "Lag (days)" in render_and_get_text(bw.plots.check(bw.check(fit, replicates=39, progress=False)))
    assert get_rc_params() == initial_rc_params


def test_panel_titles_have_no_assessment_and_lie_within_the_figure():
    misspecified_fit = bw.fit(bw.simulate(24, 200, seed=1), model="iid", method="marginal", chains=2, progress=False)
    checks = bw.check(misspecified_fit, replicates=39, progress=False)
    figure = bw.plots.check(checks)
    assert checks.grade == "severe" and not re.search("FAILED|misfit|passed|p [=<]", render_and_get_text(figure))
    assert all(axis.title.get_window_extent().x1 <= figure.bbox.x1 for axis in figure.axes)


def test_unregistered_fonts_are_used_without_changing_the_font_manager(fit, unregistered_fonts):
    initial_fonts, initial_rc_params = list(font_manager.fontManager.ttflist), get_rc_params()
    for figure in bw.plots.word(fit, "東京"), bw.plots.word_betas(fit):
        assert "東京" in render_and_get_text(figure)
        pdf = style.render_figure(figure, "pdf")
        assert b"FirstFont" in pdf and b"SecondFont" in pdf
        assert b"FirstFont" in style.render_figure(figure, "svg")
    assert font_manager.fontManager.ttflist == initial_fonts
    assert get_rc_params() == initial_rc_params


def test_character_without_a_font_is_replaced_by_its_code_point(monkeypatch):
    monkeypatch.setattr(fonts, "_load_character_maps", lambda: [("Mincho", {ord("東")})])
    text, properties = fonts.prepare_label("é東京")
    assert text == "é東[U+4EAC]"
    assert properties["fontproperties"].get_family()[-1] == "Mincho"


def test_smoothed_concern_has_a_smaller_error_than_the_counts(fit, corpus):
    true_concern = corpus.truth["concern"] * corpus.truth["scale"]
    ratios = [
        bw.plots.word(fit, word).axes[0].lines[1].get_ydata() / true_concern[index] for index, word in enumerate(WORDS)
    ]
    assert np.nanstd(np.log(ratios)) < 0.75 * np.log(corpus.counts / true_concern).std()


def test_unknown_word_raises_with_close_matches(fit):
    with pytest.raises(bw.DataError, match="'<script>'"):
        bw.plots.word(fit, "script")


def test_figure_of_an_unconverged_fit_has_a_warning_flag():
    unconverged_fit = bw.load(Path(__file__).parents[1] / "saved" / "format-1.nc")
    assert "NOT CONVERGED" in render_and_get_text(bw.plots.beta(unconverged_fit))
