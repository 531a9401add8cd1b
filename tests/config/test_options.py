import inspect
import json

import numpy as np
import pytest
import typer

import bayes_wordiff as bw
from bayes_wordiff import cli
from bayes_wordiff.config.options import DESCRIPTIONS, FIT_OPTIONS
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.inference.fitting import select_words


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (500, 8000)),
        ({"draws": 50}, (50, 50)),
        ({"max_draws": 100}, (100, 100)),
        ({"draws": 50, "max_draws": 900}, (50, 900)),
        ({"chains": 1}, (500, 500)),
    ],
)
def test_draws_and_max_draws_default_to_each_other(options, expected):
    settings = Settings.from_options(**options)
    assert (settings.draws, settings.max_draws) == expected


def test_numpy_scalars_become_json_values():
    settings = Settings.from_options(seed=np.int64(2**62 + 1), min_mean=np.float32(2), adjust=np.False_)
    assert json.loads(json.dumps(vars(settings))).items() >= {"seed": 2**62 + 1, "min_mean": 2, "adjust": False}.items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "--seed = -1: .*greater than or equal to 0"),
        ({"min_mean": np.nan}, "--min-mean = nan"),
        ({"draws": 2.5}, "--draws .*integer"),
        ({"draws": 10, "max_draws": 5}, "--max-draws must be at least --draws"),
        ({"max_words": "most"}, "--max-words = 'most'"),
        ({"chians": 2}, "no option chians"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(bw.SpecError, match=message):
        bw.fit(bw.simulate(2, 90, seed=1), **options)


@pytest.mark.parametrize("name", ["fit", "compare", "sensitivity", "calibrate"])
def test_function_and_command_both_list_every_fit_option(name):
    function, command = getattr(bw, name), typer.main.get_command(cli.app).commands[name]
    assert set(FIT_OPTIONS) <= set(inspect.signature(function).parameters)
    assert set(FIT_OPTIONS) <= {parameter.name for parameter in command.params}
    assert DESCRIPTIONS["tune"] in function.__doc__ and "{fit_options}" not in function.__doc__


@pytest.mark.parametrize("day_count", [90, 730, 3125, 4018, 100_000])
def test_latent_sample_is_the_least_multiple_of_8_words_with_250_000_word_days(day_count):
    word_count = Settings().method_traits.get_word_limit(day_count)
    assert word_count % 8 == 0 and (word_count - 8) * day_count < 250_000 <= word_count * day_count


def test_max_words_all_lifts_the_limit_of_the_latent_method():
    corpus = bw.simulate(300, 1000, seed=1)
    for max_words, expected_count in (None, 256), ("all", 300):
        assert len(select_words(corpus, Settings.from_options(max_words=max_words))[1].words) == expected_count
