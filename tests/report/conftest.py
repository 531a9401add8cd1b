from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure

from bayes_wordiff import plots
from bayes_wordiff.report import figures, writer


@pytest.fixture
def empty_figures(monkeypatch):
    """Write empty files in place of the report's figures, which take most of its time."""
    monkeypatch.setattr(figures, "plots", SimpleNamespace(**dict.fromkeys(plots.__all__, lambda *arguments: Figure())))
    monkeypatch.setattr(writer, "render_figure", lambda figure, file_format: b"")
