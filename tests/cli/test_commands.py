import json
import subprocess
import sys

import pytest

import bayes_wordiff as bw


def test_demo_converges_and_prints_the_documented_json(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("bayes_wordiff.report.writer.list_figures", lambda inputs: [])
    status, stdout, stderr = run_cli(
        "demo", "--method", "marginal", "--days", 365, "--chains", 2, "--no-refit", "--json"
    )
    result = json.loads(stdout)
    assert "simulated with beta = 0.5" in (tmp_path / result["report"]).read_text()
    assert status == 0 and "Sampling" in stderr
    assert abs(result["beta"]["mean"] - result["true_beta"]) < 3 * result["beta"]["sd"]
    assert {"model", "method", "link", "pooling", "words_used", "days", "identified", "beta_spread"} <= set(result)
    assert set(result["beta"]) == {"mean", "sd", "lower", "upper", "prob", "r_hat", "ess_bulk"}
    assert {"converged", "divergences", "max_r_hat", "min_ess_bulk"} <= set(result["diagnostics"])
    p_values = [check["p_value"] for check in result["checks"].values() if check["applicable"]]
    assert min(p_values) > 0.01 and len(result["checks"]) == 5
    assert result["seconds"]["compile"] + result["seconds"]["sample"] <= result["seconds"]["total"]


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_unconverged_fit_is_printed_saved_and_exits_with_3(run_cli):
    assert run_cli("simulate", "--out", "counts.csv.gz", "--words", 3, "--days", 90)[0] == 0
    status, stdout, _ = run_cli(
        "fit", "counts.csv.gz", "--out", "fit.nc", "--draws", 10, "--tune", 10, "--max-words", 2
    )
    assert status == 3
    assert "NOT CONVERGED" in stdout.splitlines()[0] and "2 of 3" in stdout
    fit = bw.load("fit.nc")
    assert not fit.converged and fit.to_dict()["corpus_size"]["method"] == "mean"
    status, stdout, _ = run_cli("check", "fit.nc", "--replicates", 39)
    assert status == 3 and "NOT CONVERGED" in stdout.splitlines()[0]


def test_from_a_saved_fit_to_checks_comparison_and_contrast(run_cli, tmp_path):
    for name, beta, seed in ("one", 0.3, 1), ("two", 0.6, 2):
        run_cli("simulate", "--out", f"{name}.csv", "--words", 60, "--days", 365, "--beta", beta, "--seed", seed)
        run_cli("fit", f"{name}.csv", "--method", "marginal", "--out", f"{name}.nc")

    status, stdout, _ = run_cli("check", "one.nc", "--json", "--out", "check.svg", "--replicates", 39)
    checks = json.loads(stdout)["checks"]
    assert status == 0 and checks["increments"]["passed"] is None
    assert checks["msd"]["p_value"] == bw.check(bw.load("one.nc"), replicates=39, progress=False)["msd"].p_value

    status, stdout, stderr = run_cli(
        "compare", "one.nc", "--models", "random-walk, iid", "--json", "--out", "compare.pdf"
    )
    ranking = json.loads(stdout)["ranking"]
    assert status == 0 and "marginal score 2 of 3" in stderr and "left" in stderr
    assert [row["model"] for row in ranking] == ["rd-robust", "random-walk", "iid"]
    assert ranking[1]["difference"] == pytest.approx(ranking[0]["score"] - ranking[1]["score"])
    assert ranking[1]["difference"] > 4 * ranking[1]["difference_se"] > 0

    status, stdout, _ = run_cli("contrast", "one.nc", "two.nc", "--out", "contrast.png")
    assert status == 0 and "differ in beta" in stdout and "one - two" in stdout
    assert {"check.svg", "compare.pdf", "contrast.png"} <= {file.name for file in tmp_path.iterdir()}

    refusals = {
        "compare one.nc two.nc": "different counts",
        "compare one.nc --link linear": "fixes --link",
        "sensitivity one.nc --totals one.csv": "fixes --totals",
        "compare one.nc --start 2020-02-01 --columns a": "fixes --columns and --start",
        "describe one.nc": "is a saved fit",
        "contrast one.nc one.nc": "twice",
        "contrast one.nc": "two or more",
        "check one.nc --replicates 5": "from 39",
        "check one.nc --min-mean 1e6": "--min-mean",
    }
    for arguments, message in refusals.items():
        status, stdout, stderr = run_cli(*arguments.split())
        assert (status, stdout, stderr.count("\n")) == (2, "", 1) and message in stderr


def test_marginal_fit_with_a_file_of_labels(run_cli, tmp_path):
    run_cli("simulate", "--out", "counts.csv", "--words", 120, "--days", 200, "--topic-share", 0.5)
    (tmp_path / "labels.csv").write_text("word,kind\n" + "".join(f"word{n:03},{n % 2}\n" for n in range(1, 101)))
    status, stdout, _ = run_cli(
        "fit", "counts.csv", "--method", "marginal", "--groups", "labels.csv", "--out", "fit.nc"
    )
    assert status == 0 and "generalised posterior" in stdout and "(no label)" in stdout and "5 most frequent" in stdout
    assert bw.load("fit.nc").groups["words"].to_dict() == {"0": 50, "1": 50, "(no label)": 20}


def test_calibrate_prints_plots_and_exits_with_3_if_a_fit_did_not_converge(run_cli, tmp_path):
    run_cli("simulate", "--out", "counts.csv", "--words", 4, "--days", 365)
    status, stdout, _ = run_cli(
        "calibrate", "counts.csv", "--sbc-fits", 2, "--coverage-fits", 2, "--draws", 50, "--out", "a.png", "--json"
    )
    result = json.loads(stdout)
    assert (status, result["converged"]) == (3, False)  # 50 draws cannot reach the required ESS
    assert len(result["sbc"]["ranks"]["beta"]) == result["coverage"]["fits"] == 2
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_real_counts_with_totals(run_cli, real_data_directory):
    directory = real_data_directory / "news-zh-words"
    options = ["--max-words", "2", "--draws", "10", "--tune", "10", "--out", "fit.nc", "--json"]
    result = json.loads(
        run_cli("fit", directory / "counts.csv.gz", "--totals", directory / "totals.csv.gz", *options)[1]
    )
    assert (result["words_used"], result["days"], result["corpus_size"]["method"]) == (2, 1429, "totals")
    assert bw.load("fit.nc").selection.words == [row["word"] for row in result["words"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit empty.csv --out old.nc --overwrite", "empty.csv is empty"),
        ("fit short.csv --out old.nc --overwrite", "too short"),
        ("fit absent.csv", "absent.csv"),
        ("fit counts.csv --out counts.csv", "also an input"),
        ("fit counts.csv --out nowhere/fit.nc", "Cannot write"),
        ("fit counts.csv --out .", "not a regular file"),
        ("fit counts.csv --link logit", "'log' or 'linear'"),
        ("fit counts.csv --model nope", "rd-half"),
        ("fit counts.csv --ci-prob 95", "such as 0.95"),
        ("fit counts.csv --chains 0", "--chains"),
        ("fit counts.csv --max-words 0", "--max-words"),
        ("fit counts.csv --bands", "--out"),
        ("fit counts.csv --method whittle", "latent, marginal"),
        ("fit counts.csv --method marginal --bands --out old.nc --overwrite", "--method latent"),
        ("fit counts.csv --groups absent.csv", "absent.csv"),
        ("fit counts.csv --groups old.nc --out old.nc", "also an input"),
        ("fit counts.csv --groups frequency --model rd-half", "fixes beta"),
        ("calibrate counts.csv --out old.nc", ".png"),
        ("calibrate counts.csv --model rd-half", "fixes beta"),
        ("calibrate counts.csv --sbc-fits 0 --coverage-fits 0", "nothing to do"),
        ("calibrate counts.csv --topic-share 40", "from 0 to 1"),
        ("check counts.csv", "not a complete saved fit"),
        ("check old.nc --out old.nc", "also an input"),
        ("compare counts.csv --models rd-robust", "nothing to compare"),
        ("compare counts.csv --models rd,nope", "nope"),
        ("sensitivity counts.csv --model random-walk", "does not estimate beta"),
        ("simulate --out old.nc --overwrite --model dissipative --beta 0.5", "takes kappa"),
        ("simulate --out old.nc --overwrite --beta 2", "beta from 0 to 1"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(run_cli, tmp_path, arguments, message):
    for name, days in ("counts.csv", 90), ("short.csv", 20):
        bw.write_counts(bw.simulate(2, days, seed=1), name)
    (tmp_path / "empty.csv").touch()
    (tmp_path / "old.nc").write_text("old")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    status, stdout, stderr = run_cli(*arguments.split())
    (error_line,) = [line for line in stderr.splitlines() if not line.startswith("Note: ")]
    assert (status, stdout) == (2, "") and message in error_line
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_column_and_period_options_reach_the_reader(run_cli):
    bw.write_counts(bw.simulate(3, 200, seed=1), "counts.csv")
    options = "--columns", "word1,word3", "--start", "2020-02-01", "--end", "2020-04-30", "--json"
    result = json.loads(run_cli("describe", "counts.csv", *options)[1])
    assert (result["days"], result["words"]) == (90, 2)


def test_help_loads_no_numerical_library():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bayes_wordiff", "--help"], capture_output=True, text=True
    )
    assert process.returncode == 0 and "simulate" in process.stdout
    assert " typer" in process.stderr and " numpy" not in process.stderr
