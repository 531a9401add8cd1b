"""The report's files, their rendering in a browser and by LaTeX, and the assessment of a fit."""

import io
import json
import re
import shutil
import subprocess
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.analysis.predictive_checks.grades import MISFIT_THRESHOLDS
from bayes_wordiff.cli.outputs import print_result
from bayes_wordiff.report import analyses, latex
from bayes_wordiff.report.assessment import Severity, assess_fit
from bayes_wordiff.report.inputs import ReportInputs, match_fingerprint, match_results
from bayes_wordiff.report.manuscript.citations import CITATIONS
from bayes_wordiff.report.manuscript.methods import build_methods_paragraph
from bayes_wordiff.report.manuscript.results import build_results_paragraph
from bayes_wordiff.report.overview import Overview
from bayes_wordiff.report.tables import render_words_csv
from bayes_wordiff.results.estimates import Estimate
from bayes_wordiff.utils.rendering import Table, render_text

SPECIAL_WORDS = [
    "<script>alert(1)</script>",
    "50%_#&",
    "$x$",
    "../a",
    "=1+1",
    "[b]",
    "a|b",
    "\\input{x}",
    "東京",
    "Größe ð",
]
FIT_OPTIONS = {"method": "marginal", "chains": 2, "progress": False}
SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"


def simulate_counts_with_special_words(word_count, day_count, **options):
    counts = bw.simulate(word_count, day_count, **options).to_frame().astype(float)
    ranked = counts[counts.mean().sort_values(ascending=False).index]
    return ranked.set_axis([*SPECIAL_WORDS, *ranked.columns[len(SPECIAL_WORDS) :]], axis=1)


@pytest.fixture(scope="module")
def valid_fit():
    return bw.fit(simulate_counts_with_special_words(60, 400, seed=1), **FIT_OPTIONS)


@pytest.fixture(scope="module")
def invalid_fit():
    """A fit of a misspecified model, with too few draws to converge."""
    return bw.fit(simulate_counts_with_special_words(60, 730, model="dissipative", seed=2), draws=30, **FIT_OPTIONS)


@pytest.fixture(scope="module")
def report_directory(valid_fit, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("report") / "parent" / "output"
    return bw.write_report({"<b>50%</b> ../a": valid_fit}, output_directory, progress=False).parent


@pytest.fixture(scope="module")
def invalid_report_directory(invalid_fit, tmp_path_factory):
    checks = bw.check(invalid_fit, replicates=39, progress=False)
    return bw.write_report(
        invalid_fit, tmp_path_factory.mktemp("invalid"), checks=checks, refit=False, progress=False
    ).parent


def find_program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def read_corpus_record(report_directory):
    return json.loads((report_directory / "report.json").read_text())["corpora"][0]


def test_decimal_count_follows_the_monte_carlo_error():
    def format_estimate(sd, ess):
        return Estimate(0.456789, sd, 0.456789 - 2 * sd, 0.456789 + 2 * sd, 0.95, 1.0, ess).format_rounded()

    assert format_estimate(0.04, 500) == ("0.46", "0.38 to 0.54")
    means = [format_estimate(sd, ess)[0] for sd, ess in ((0.04, 50_000), (0.001, 1_000), (0.1, 5))]
    assert means == ["0.457", "0.4568", "0.5"]


def test_all_files_are_written_and_no_file_name_contains_user_text(report_directory, valid_fit):
    figure_names = {path.name for path in (report_directory / "figures").iterdir()}
    assert {
        f"{stem}.{suffix}"
        for stem in ("beta", "time-scales", "checks", "comparison", "sensitivity")
        for suffix in ("pdf", "png")
    } < figure_names
    assert all(re.fullmatch(r"[a-z-]+\.(pdf|png)", name) for name in figure_names)
    assert [path.name for path in report_directory.parent.iterdir()] == ["output"]
    beta, record = valid_fit.beta, read_corpus_record(report_directory)
    assert (record["pending"], record["failures"]) == ([], {})
    row, words = (pd.read_csv(report_directory / name) for name in ("table.csv", "words.csv"))
    assert (row["mean"].item(), row["lower"].item()) == pytest.approx((beta.mean, beta.lower), abs=1e-12)
    assert row["range_lower"].item() <= beta.mean <= row["range_upper"].item()
    expected = valid_fit.papers_estimate.beta.mean, valid_fit.burst_rate.mean, record["checks"]["grade"]
    assert tuple(row.loc[0, ["papers_beta", "burst_rate", "checks_grade"]]) == pytest.approx(expected)
    page = (report_directory / "report.html").read_text()
    assert f"gives β = {valid_fit.papers_estimate.beta}" in page and "β by time scale" in page
    half_test = bw.is_half(valid_fit)
    assert tuple(row.loc[0, ["bayes_factor", "d"]]) == pytest.approx((half_test.bayes_factor, 1 - beta.mean))
    assert f"& {half_test.verdict.split(':')[0]} " in (report_directory / "table.tex").read_text()
    assert len(words) == 60 and {"'=1+1", "東京", "a|b"} < set(words["word"])
    markdown = (report_directory / "table.md").read_text()
    assert "<script" not in markdown and "$x" not in markdown and beta.format_rounded()[1] in markdown
    assert {line.count("|") for line in markdown.splitlines() if line.startswith("|")} >= {4, 7, 9}


def test_methods_section_matches_the_fit(report_directory, valid_fit, tmp_path):
    text = (report_directory / "methods.txt").read_text()
    for phrase in (
        "60 words over 400 days",
        "log link",
        "Beta(1, 1) for β",
        "2 chains",
        "The chains converged",
        "NumPy 2",
    ):
        assert phrase in text
    assert valid_fit.beta.format_rounded()[1] in text and "degrees of freedom" not in text
    assert "weekly and annual seasonality" in text
    assert set(re.findall(r"@\w+\{(.*),", (report_directory / "references.bib").read_text())) == set(CITATIONS)

    model_path = tmp_path / "custom.toml"
    model_path.write_text('link = "linear"\n[beta]\nmean = {prior = "beta", alpha = 2, beta = 3}')
    fit = bw.fit(valid_fit.selection.data["counts"], model=model_path, max_words=45, adjust=False, **FIT_OPTIONS)
    text = build_methods_paragraph([ReportInputs("", fit)], Overview())
    for phrase in "linear link", "Beta(2, 3) for β", "45 words", "of the 60 eligible", "as independent":
        assert phrase in text


def test_non_convergence_and_failed_checks_appear_in_methods_and_tables(invalid_report_directory):
    methods = (invalid_report_directory / "methods.txt").read_text()
    assert "DID NOT CONVERGE" in methods and "FAILED on the mean squared displacement" in methods
    for name in "table.tex", "table.md", "table.csv":
        table = (invalid_report_directory / name).read_text()
        assert "NOT CONVERGED" in table and "FAILED" in table


def test_assessment_follows_the_comparison_and_the_sensitivity_analysis(report_directory, valid_fit):
    record = read_corpus_record(report_directory)
    comparison = bw.Comparison._from_dict(record["comparison"])
    sensitivity = bw.Sensitivity._from_dict(record["sensitivity"])
    stable = replace(sensitivity, table=sensitivity.table.assign(beta=valid_fit.beta.mean))
    checks = bw.check(valid_fit, replicates=39, progress=False)
    passed_checks = replace(checks, checks={"psd": replace(checks["psd"], p_value=0.5)})
    inputs = ReportInputs("", valid_fit, passed_checks, comparison, stable)

    def assess_with(**changes):
        return assess_fit(replace(inputs, **changes))

    assert assess_with().severity == Severity.GOOD
    assert assess_with(comparison=None).severity == Severity.UNKNOWN
    time_scales = bw.TimeScales._from_dict(record["time_scales"])
    assert assess_with(time_scales=replace(time_scales, p_value=0.5)).severity == Severity.GOOD
    assert "depends on the time scale" in assess_with(time_scales=replace(time_scales, p_value=0.001)).reasons
    msd = checks["msd"]
    moderate_factor = np.mean(MISFIT_THRESHOLDS["msd"])
    for factor, severity in (1.02, Severity.GOOD), (moderate_factor, Severity.CAUTION), (3, Severity.CAUTION):
        replicated = msd.curve["replicated"]
        curve = msd.curve.assign(observed=factor * replicated, lower=0.99 * replicated, upper=1.01 * replicated)
        assessment = assess_with(checks=replace(checks, checks={"msd": replace(msd, p_value=0.01, curve=curve)}))
        assert assessment.severity == severity and ("FAILED" in assessment.caveats) == (factor == 3)

    unstable = replace(sensitivity, table=sensitivity.table.assign(beta=np.linspace(0.3, 0.5, len(sensitivity.table))))
    assert "alternative analyses give 0.30" in assess_with(sensitivity=unstable).reasons.lower()
    ranking = comparison.ranking.copy()
    ranking.loc["rd-robust", ["difference", "difference_se"]] = 30, 5
    assert "Another model" in assess_with(comparison=replace(comparison, ranking=ranking)).reasons
    ranking.loc["rd-robust", "difference"], ranking.loc["dissipative", ["difference", "difference_se"]] = 0, (1, 1)
    assert "without long memory" in assess_with(comparison=replace(comparison, ranking=ranking)).reasons

    for row, severity in ("first half", Severity.GOOD), ("white noise", Severity.CAUTION):
        unidentified = replace(stable, table=stable.table.assign(identified=stable.table.index != row))
        assert assess_with(sensitivity=unidentified).severity == severity
    results = build_results_paragraph([replace(inputs, sensitivity=unidentified)], Overview())
    assert "no longer identified β under: white noise" in results


def test_results_are_matched_by_model_and_long_corpus_names_stay_distinct(valid_fit):
    shared_fit = bw.fit(valid_fit.selection.data["counts"], pooling="shared", **FIT_OPTIONS)
    fits = {f"{'long/' * 9}{name}": fit for name, fit in {"shared": shared_fit, "partial": valid_fit}.items()}
    partial_comparison = bw.compare(valid_fit, models=["rd"], max_words=8, bayes_factor=False, progress=False)
    assert list(match_results(bw.Comparison, partial_comparison, fits)) == [list(fits)[1]]

    comparison = bw.compare([valid_fit, shared_fit], max_words=8, bayes_factor=False, progress=False)
    ranking = comparison.ranking.assign(
        difference=np.where(comparison.ranking.index == "rd-robust", 0, 9), difference_se=1
    )
    results = bw.check(valid_fit, replicates=39), replace(comparison, ranking=ranking), None
    corpora = [ReportInputs(name, fit, *results) for name, fit in fits.items()]
    assert ["outperformed" in assess_fit(inputs).caveats for inputs in corpora] == [True, False]
    words = pd.read_csv(io.StringIO(render_words_csv(corpora)))
    assert words["corpus"].value_counts().to_dict() == dict.fromkeys(fits, 60)


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (375, 667)])
def test_page_renders_in_a_browser(report_directory, invalid_report_directory, valid_fit, width, height):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_program("chromium"))
        page, events = browser.new_page(viewport={"width": width, "height": height}), []
        for event_name in "console", "pageerror", "dialog":
            page.on(event_name, lambda event: events.append(event))
        page.on("request", lambda request: events.append(request) if not request.url.endswith("/report.html") else None)

        def is_in_viewport(text):
            box = page.get_by_text(text).first.bounding_box()
            return box["y"] + box["height"] <= height

        page.goto((report_directory / "report.html").as_uri())
        mean, interval = valid_fit.beta.format_rounded()
        assert is_in_viewport(f"β = {mean}") and is_in_viewport(interval)
        assert set(SPECIAL_WORDS) < set(page.locator("td").all_inner_texts()) and "<b>50%</b>" in page.title()
        assert page.locator("script, b").count() == 0
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") >= 7
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.goto((invalid_report_directory / "report.html").as_uri())
        assert all(map(is_in_viewport, ["Do not report", "did not converge", "the model failed"]))
        assert events == []


def test_latex_compiles_standalone_and_as_an_input(report_directory, tmp_path):
    symbols = [chr(code) for code in (*range(33, 127), *range(161, 0x180), 0x1F600)] + ["--", "''", "!`", "*x"]
    rows = [("".join(symbols[start : start + 12]), "1") for start in range(0, len(symbols), 12)]
    shutil.copytree(report_directory, tmp_path, dirs_exist_ok=True)
    (tmp_path / "letters.tex").write_text(latex.render_tables([Table(("Word", "n"), rows, caption="Letters")]))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{methods}\input{table}\input{letters}"
        r"\bibliographystyle{plain}\bibliography{references}\end{document}"
    )
    pdflatex = find_program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error"
    for command in (*pdflatex, "table"), (*pdflatex, "paper"), (find_program("bibtex"), "paper"):
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
        assert process.returncode == 0, process.stdout[-2000:]
    assert (tmp_path / "table.pdf").exists()
    cited_keys = set(",".join(re.findall(r"\\cite\{(.*?)\}", (tmp_path / "methods.tex").read_text())).split(","))
    assert (tmp_path / "paper.bbl").read_text().count("bibitem") == len(cited_keys) > 5


@pytest.mark.usefixtures("empty_figures")
def test_saved_results_are_assigned_to_the_matching_fit(
    run_cli, report_directory, valid_fit, invalid_fit, tmp_path, monkeypatch
):
    monkeypatch.setattr(analyses, "check", partial(bw.check, replicates=39, max_words=8))
    valid_fit.save("valid.nc")
    invalid_fit.save("invalid.nc")
    status, stdout, _ = run_cli(
        "compare", "valid.nc", "--models", "rd", "--max-words", 8, "--out", "c.json", "--out", "c.png"
    )
    assert status == 0 and str(bw.Comparison.load("c.json")) == stdout.strip() and (tmp_path / "c.png").exists()
    (tmp_path / "s.json").write_text(json.dumps(read_corpus_record(report_directory)["sensitivity"]))

    options = "--comparison", "c.json", "--sensitivity", "s.json", "--no-refit"
    status, stdout, _ = run_cli("report", "invalid.nc", "valid.nc", *options, "--json")
    invalid_record, valid_record = json.loads(stdout)["corpora"]
    assert status == 3 and invalid_record["comparison"] is None and len(valid_record["comparison"]["ranking"]) == 2
    assert valid_record["sensitivity"]["rows"][0]["beta"] == valid_fit.beta.mean
    assert (tmp_path / "report" / "figures" / "contrast.pdf").exists()
    difference = pd.read_csv(tmp_path / "report" / "differences.csv")["mean"].item()
    assert difference == pytest.approx(invalid_fit.beta.mean - valid_fit.beta.mean)
    assert "{invalid - valid}" in (tmp_path / "report" / "table.tex").read_text()
    expected_errors = {
        "invalid.nc --comparison c.json": "none of these fits",
        "valid.nc --comparison s.json": "another command",
        "valid.nc --sensitivity valid.nc": "not a complete result",
    }
    for arguments, message in expected_errors.items():
        status, _, stderr = run_cli("report", *arguments.split())
        assert status == 2 and message in stderr


@pytest.mark.usefixtures("empty_figures")
def test_only_unmodified_report_files_are_replaced(report_directory, invalid_fit, tmp_path):
    shutil.copytree(report_directory, tmp_path, dirs_exist_ok=True)
    (tmp_path / "figures" / "user.png").write_text("user content")
    checks = bw.check(invalid_fit, replicates=39, progress=False)
    bw.write_report(invalid_fit, tmp_path, checks=checks, refit=False, progress=False)
    assert (tmp_path / "figures" / "user.png").exists() and not (tmp_path / "figures" / "comparison.png").exists()

    (tmp_path / "references.bib").write_text("user references")
    with pytest.raises(bw.WordiffError, match=r"Cannot overwrite .*references\.bib"):
        bw.write_report(invalid_fit, tmp_path)
    assert (tmp_path / "references.bib").read_text() == "user references"


def test_results_render_as_html_tables_and_as_aligned_text(valid_fit):
    html = valid_fit._repr_html_()
    assert "<table" in html and "&lt;script&gt;" in html and "<script" not in html
    assert render_text([Table(("word", "n"), [("東京", "1"), ("a", "10")])]) == "word   n\n東京   1\na     10"


@pytest.mark.usefixtures("empty_figures")
def test_report_of_an_interrupted_fit_from_0_1_0_replaces_a_report_from_0_1_0(tmp_path):
    (tmp_path / "methods.txt").write_bytes(b"0.1.0")
    (tmp_path / "report.json").write_text(json.dumps({"bayes_wordiff_files": {"methods.txt": zlib.crc32(b"0.1.0")}}))
    fit = bw.load(SAVED_DIRECTORY / "format-3-interrupted.nc")
    checks = bw.check(fit, replicates=39, progress=False)
    page = bw.write_report(fit, tmp_path, checks=checks, refit=False, progress=False).read_text()
    assert "Do not report this result" in page and "<dd>INCOMPLETE: the sampling was interrupted" in page
    methods = (tmp_path / "methods.txt").read_text()
    assert "INCOMPLETE" in methods and "DID NOT CONVERGE" in methods
    assert read_corpus_record(tmp_path)["fit"]["complete"] is False


@pytest.mark.usefixtures("empty_figures")
def test_report_of_a_sampled_fit_from_0_1_0_states_the_sample_and_its_saved_results(tmp_path):
    fit = bw.load(SAVED_DIRECTORY / "format-3-sampled.nc")
    bw.write_report(
        fit,
        tmp_path,
        checks=bw.check(fit, replicates=39, progress=False),
        comparison=SAVED_DIRECTORY / "comparison-format-1.json",
        sensitivity=SAVED_DIRECTORY / "sensitivity-format-1.json",
        progress=False,
    )
    methods = (tmp_path / "methods.txt").read_text()
    assert "6 words over 200 days" in methods
    assert "a random sample of the 10 eligible words, out of 14 in the corpus" in methods
    assert "We compared" in methods and "β ranged from" in methods and "INCOMPLETE" not in methods


@pytest.mark.usefixtures("empty_figures")
def test_page_states_why_fits_are_not_pooled(tmp_path):
    fit = bw.load(SAVED_DIRECTORY / "format-3-sampled.nc")
    checks = [bw.check(fit, replicates=39, progress=False)] * 2
    page = bw.write_report({"J. One": fit, "other": fit}, tmp_path, checks=checks, refit=False, progress=False)
    assert re.search(
        r"These fits are not pooled\. J\. One and other have counts in common[^.]*\.</p>", page.read_text()
    )


@pytest.mark.parametrize(("day_count", "is_same_model"), [(1094, False), (1095, True)])
def test_model_of_0_1_0_matches_the_default_only_if_both_have_annual_terms(day_count, is_same_model):
    released_fingerprint = bw.load(SAVED_DIRECTORY / "format-3-sampled.nc").spec.fingerprint
    fit = SimpleNamespace(spec=bw.load_spec(), selection=SimpleNamespace(dates=range(day_count)))
    assert (match_fingerprint(fit, [released_fingerprint]) == released_fingerprint) == is_same_model


def test_new_comparison_of_a_fit_from_0_1_0_keeps_its_model():
    fit = bw.load(SAVED_DIRECTORY / "format-3-sampled.nc")
    comparison = bw.compare(fit, models=["rd", "rd-half"], bayes_factor=False, progress=False)
    assert set(comparison.ranking.index) == {"rd", "rd-half"}
    assert match_results(bw.Comparison, comparison, {"saved": fit}) == {"saved": comparison}


@pytest.mark.parametrize(("row_count", "expected_count"), [(24, 2), (200, 1)])
def test_estimate_stays_on_a_terminals_screen(invalid_fit, capsys, monkeypatch, row_count, expected_count):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("LINES", str(row_count))
    print_result(invalid_fit, as_json=False)
    output = capsys.readouterr().out
    screen = "\n".join(output.splitlines()[1 - row_count :])
    assert output.count(headline := f"beta = {invalid_fit.beta}  [NOT CONVERGED]") == expected_count
    assert headline in screen and "Do not report" in screen and "The 5 most frequent of the 60" in output
