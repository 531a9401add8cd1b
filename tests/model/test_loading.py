from importlib import resources

import numpy as np
import pytest

import bayes_wordiff as bw


def test_every_built_in_model_has_a_card():
    assert {"rd", "rd-half", "arfima", "paper-a", "paper-b"} <= set(bw.model_names())
    for name in bw.model_names():
        assert bw.load_spec(name).name == name
        assert (resources.files("bayes_wordiff") / "builtin_models" / f"{name}.md").is_file()


def test_paper_models_have_the_published_settings():
    paper_a, paper_b = bw.load_spec("paper-a"), bw.load_spec("paper-b")
    assert (paper_a.tails.family, paper_a.tails.df) == ("t", 2.64)
    assert (paper_b.tails.family, paper_b.tails.df, paper_b.tails.skew) == ("noncentral-t", 4, 2)
    assert all((spec.link, spec.pooling, spec.beta.mean) == ("linear", "shared", 0.5) for spec in (paper_a, paper_b))


def test_user_file_overrides_rd_and_options_override_the_file(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('link = "linear"\npooling = "shared"\n[tails]\ndf = { prior = "gamma", shape = 2, rate = 1 }')
    spec = bw.load_spec(file, link="log", noise="t")
    assert (spec.name, spec.link, spec.pooling, spec.tails.family, spec.tails.df.rate) == (
        "mine",
        "log",
        "shared",
        "t",
        1,
    )
    assert spec.beta == bw.load_spec().beta


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lnik = 'log'", "no setting lnik"),
        ("[tails]\ndf = 1", r"tails\.df = 1: .*greater than 1"),
        ("[tails]\ndf = true", r"tails\.df"),
        ("[beta]\nmean = 1.2", r"beta\.mean"),
        ("[beta]\nmean = { prior = 'normal', mu = 0, sigma = 1 }", r"beta\.mean"),
        ("beta = 0.5", "beta = 0.5"),
        ("link = ", "not valid TOML"),
    ],
)
def test_errors_in_a_file_are_named(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(bw.SpecError, match=message):
        bw.load_spec(tmp_path / "bad.toml")


def test_unknown_names_list_the_choices():
    with pytest.raises(bw.SpecError, match="rd-half"):
        bw.load_spec("rd-halve")
    with pytest.raises(bw.SpecError, match="'log' or 'linear'"):
        bw.load_spec(link="logit")


def test_rd_robust_contains_rd_whose_fingerprint_does_not_depend_on_the_new_field():
    robust, papers, iid = bw.load_spec("rd-robust"), bw.load_spec(), bw.load_spec("iid")
    assert robust.replace_short_term(papers) == papers and papers.fingerprint == "f67b53b3"
    assert robust.remove_bursts().bursts is None and robust.remove_bursts().fingerprint != robust.fingerprint
    variant = robust.replace_memory(iid)
    assert variant.bursts == robust.bursts and variant.replace_short_term(papers).fingerprint == iid.fingerprint


def test_model_file_can_start_from_another_built_in_model(tmp_path):
    (tmp_path / "custom.toml").write_text('base = "rd-robust"\nkernel = "arfima"\n[bursts]\nrate = 10')
    spec, robust = bw.load_spec(tmp_path / "custom.toml"), bw.load_spec("rd-robust")
    assert (spec.name, spec.kernel, spec.bursts.rate, spec.bursts.size) == ("custom", "arfima", 10, robust.bursts.size)
    for text, message in ('base = "other.toml"', "base must be one of"), ("[bursts]\nrate = 10", "size is missing"):
        (tmp_path / "custom.toml").write_text(text)
        with pytest.raises(bw.SpecError, match=message):
            bw.load_spec(tmp_path / "custom.toml")


def test_dict_gives_the_same_spec_as_the_equivalent_file(tmp_path):
    (tmp_path / "custom.toml").write_text('link = "linear"\n[beta]\nmean = { prior = "beta", alpha = 2, beta = 8 }')
    settings = {"link": "linear", "beta": {"mean": {"prior": "beta", "alpha": np.int64(2), "beta": 8}}}
    spec = bw.load_spec(settings)
    assert isinstance(spec, bw.Spec) and spec == bw.load_spec(tmp_path / "custom.toml") != bw.load_spec()


def test_spec_is_changed_as_the_base_of_a_dict_and_round_trips_through_its_dump():
    robust, half = bw.load_spec("rd-robust", link="linear"), bw.load_spec("rd-half")
    settings = {"base": robust, "bursts": None, "beta": half.beta, "cycles": {"weekly": np.False_}}
    spec = bw.load_spec(settings)
    assert (spec.name, spec.link, spec.bursts, spec.beta.mean, spec.cycles.weekly) == (
        "custom",
        "linear",
        None,
        0.5,
        False,
    )
    assert (spec.noise_persistence, spec.cycles.sigma) == (robust.noise_persistence, robust.cycles.sigma)
    assert settings["base"] is robust and robust == bw.load_spec("rd-robust", link="linear")
    for name in bw.model_names():
        assert bw.load_spec(bw.load_spec(name).model_dump()) == bw.load_spec(name)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"beta": {"maen": 0.5}}, r"model: there is no setting beta\.maen"),
        ({"beta": {"mean": {"prior": "beta", "alpha": 2}}}, r"beta\.mean\.beta is missing"),
        ({"beta": {"mean": np.nan}}, r"beta\.mean = nan"),
        ({"base": {"link": "log"}}, "base must be one of"),
        (["rd"], "not a list"),
        (bw.load_spec().model_copy(update={"link": "logit"}), "link = 'logit'"),
    ],
)
def test_errors_in_a_python_model_are_named(model, message):
    with pytest.raises(bw.SpecError, match=message):
        bw.load_spec(model)
