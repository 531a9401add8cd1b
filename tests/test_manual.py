"""The code in the README and the tutorial runs, the links resolve, and the case studies run in a reduced form."""

import importlib
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import bayes_wordiff as bw
from bayes_wordiff.config.methods import MethodTraits
from bayes_wordiff.config.settings import Settings

ROOT = Path(__file__).parents[1]
TABLE_PATTERN = re.compile(r"(?s)<!-- (\w+) -->\n(.*?)<!-- end -->")


@pytest.fixture(autouse=True)
def short_fits(monkeypatch, stub_auxiliary_estimates):
    def build_short_settings(from_options=Settings.from_options, **options):
        return replace(from_options(**options), tune=5, draws=10, max_draws=10)

    def get_word_limit(traits, day_count, get_default=MethodTraits.get_word_limit):
        return get_default(traits, day_count) if traits.is_fast else 2

    monkeypatch.setattr("bayes_wordiff.analysis.predictive_checks.run._CLOSED_FORM_DRAW_COUNT", 2)
    monkeypatch.setattr(Settings, "from_options", build_short_settings)
    monkeypatch.setattr(MethodTraits, "get_word_limit", get_word_limit)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_code_blocks_run(run_cli, tmp_path, page):
    bw.write_counts(bw.simulate(2, 730, seed=1), "counts.csv")
    code_blocks = re.findall(r"(?s)```(sh|python)\n(.*?)```", (ROOT / page).read_text())
    for language, code in code_blocks:
        if language == "python":
            exec(code, {})
        for line in re.findall(r"(?m)^bayes-wordiff .*", code):
            status, _, stderr = run_cli(*shlex.split(line, comments=True)[1:])
            assert status in (0, 3), (line, stderr)  # the fits are too short to converge
    assert (tmp_path / "report" / "report.html").exists()
    assert {language for language, _ in code_blocks} == {"sh", "python"}


def test_links_resolve():
    pages = [page for name in (".", "docs", "models", "case_studies") for page in (ROOT / name).glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text())]
    assert len(links) > 50
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), (page, link)
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (page, link)


def test_source_paths_in_the_manual_exist():
    text = "".join(page.read_text() for page in [ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")])
    paths = set(re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", text)) - {"figures/"}
    assert len(paths) > 20
    assert [path for path in paths if not ((ROOT / path).exists() or (ROOT / "bayes_wordiff" / path).exists())] == []


@pytest.mark.parametrize("study", ["paper_a", "paper_b", "is_beta_half", "why_not_a_slope"])
def test_case_study_regenerates_the_tables_and_figures_of_its_page(study, request, monkeypatch, tmp_path):
    """The script runs beside a copy of its page with empty tables, so every number in the output is computed."""
    expected_page = (ROOT / "case_studies" / f"{study}.md").read_text()
    shutil.copy(ROOT / "case_studies" / f"{study}.py", tmp_path)
    (tmp_path / f"{study}.md").write_text(TABLE_PATTERN.sub(r"<!-- \1 -->\n<!-- end -->", expected_page))
    monkeypatch.syspath_prepend(ROOT / "case_studies")
    monkeypatch.syspath_prepend(tmp_path)
    arguments = [] if study == "why_not_a_slope" else [str(request.getfixturevalue("real_data_directory"))]
    output_directory = tmp_path / "output"
    importlib.import_module(study).main([*arguments, "--quick", "--out", str(output_directory)])

    page = (output_directory / f"{study}.md").read_text()
    tables, expected_tables = (dict(TABLE_PATTERN.findall(text)) for text in (page, expected_page))
    for name in expected_tables:
        header, _, *rows = tables[name].splitlines()
        assert expected_tables[name].startswith(header), name  # --quick may omit the last columns
        assert rows and all(re.search(r"\d", row) and not re.search(r"\bnan\b", row) for row in rows), name
    figures = {f"figures/{file.name}" for file in (output_directory / "figures").iterdir()}
    assert figures == set(re.findall(r"figures/[\w.-]+", page))
