"""The methods paragraph, which all corpora of a report share."""

from collections.abc import Iterator, Sequence

from bayes_wordiff.model.components import base, bursts, covariates, long_memory, seasonality
from bayes_wordiff.model.dynamics import COMPONENT_TYPES, CORPUS_PARAMETERS
from bayes_wordiff.model.parameters import DF, NOISE_DF, TAIL_PARAMETERS
from bayes_wordiff.model.spec import LogNormalPrior, NormalPrior, Prior
from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.report.manuscript import data
from bayes_wordiff.report.manuscript.citations import CITATIONS, cite
from bayes_wordiff.report.manuscript.statements import Statement, merge_statements
from bayes_wordiff.report.overview import Overview
from bayes_wordiff.results.covariates import list_covariates
from bayes_wordiff.utils.formatting import format_count, join_phrases
from bayes_wordiff.utils.time_steps import TIME_STEPS

_LIBRARIES = ("PyMC", "nutpie", "ArviZ", "Numba", "NumPy", "SciPy", "xarray")
_FAMILY_LABELS = {"noncentral-t": "a noncentral t", "t": "a Student t", "normal": "the normal"}
_EQUALITY_TEST = f"Cochran's Q{cite('cochran1954')}"


def build_methods_paragraph(corpora: Sequence[ReportInputs], overview: Overview) -> str:
    """Describe the data, the model and the analyses, with the markup of `cite`."""
    describers = (
        *(data.describe_subset, data.describe_words, data.describe_masking, data.describe_change_points),
        *(data.describe_normalisation, _describe_model, _describe_bursts, _describe_covariates, _describe_priors),
        *(_describe_likelihood, _describe_sampling, _describe_intervals, _describe_differences, _describe_validation),
    )
    sentences = list(merge_statements(describers, corpora))
    if overview.contrast is not None:
        sentences.append(
            f"We tested whether the {overview.noun} had the same β by {_EQUALITY_TEST}, treating their shocks as "
            "independent and pairing their common words if there were enough."
        )
    return " ".join([*sentences, *merge_statements([_describe_software], corpora)])


def _describe_model(inputs: ReportInputs) -> Iterator[Statement]:
    spec = inputs.fit.spec
    noise, path = (
        join_phrases(component.describe_process(spec) for component in COMPONENT_TYPES if component.term is term)
        for term in (base.Term.NOISE, base.Term.PATH)
    )
    yield Statement(
        "We fitted a hierarchical Bayesian version of the random diffusion model"
        f"{cite('watanabe-adjectives', 'watanabe2018')}, in which counts are Poisson, with",
        f"{noise} around {path} ({spec.link} link)",
    )
    if not spec.has_word_exponents:
        yield Statement(f"All words had the same {inputs.symbol}")
    elif spec.has_beta:
        yield Statement("The words' exponents were drawn from a probit-normal population with mean β (partial pooling)")
    else:
        yield Statement(
            "The words' values of (1 - κ)^(1/3) were drawn from a probit-normal population (partial pooling)"
        )
    terms = seasonality.build_seasonal_design(inputs.fit.selection.dates, spec.cycles).columns
    cycles = seasonality.list_cycles(terms)
    yield Statement("Each word had", f"{join_phrases(cycles) if cycles else 'no'} seasonality")
    if inputs.fit.settings.method_traits.estimates_tails:
        qualifier = ", each with its own parameters" * NOISE_DF.is_present(spec)
        yield Statement("Shocks and noise followed", f"{_FAMILY_LABELS[spec.tails.family]} distribution{qualifier}")


def _describe_bursts(inputs: ReportInputs) -> Iterator[Statement]:
    if inputs.fit.spec.bursts:
        step = TIME_STEPS[inputs.fit.selection.time_step]
        scales = bursts.get_burst_scales(step.name)
        rates = join_phrases(f"{rate:.3g}" for rate in scales.decay_rates)
        yield Statement(
            "Sparse bursts added to the noise: they started independently, and had a size that was an exponential "
            "variate plus",
            f"{scales.min_size:.3g}",
        )
        yield Statement(
            "A burst decayed as a mixture of exponentials, with weights that depended on its logit-normal persistence, "
            "and rates of",
            f"{rates} per {step.name}",
        )


def _describe_covariates(inputs: ReportInputs) -> Iterator[Statement]:
    fit = inputs.fit
    if not (names := list_covariates(fit)):
        return
    yield Statement("Each word's log rate also depended linearly on", format_count(len(names), "covariate"))
    yield Statement("The words' coefficients were drawn from a normal population for each covariate")
    if not fit.settings.method_traits.samples_paths:
        yield Statement(
            "The covariates' effects were estimated by generalised least squares under each word's spectrum, and "
            "subtracted"
        )
    if fit.selection.size_is_estimated:
        yield Statement("The estimated corpus size absorbed any effect of a covariate that the words shared")


def _describe_priors(inputs: ReportInputs) -> Iterator[Statement]:
    spec, method_traits, dates = inputs.fit.spec, inputs.fit.settings.method_traits, inputs.fit.selection.dates
    # In these cases the prior is on a transform of the quantity that the declared label names.
    labels = {
        long_memory.BETA: long_memory.BETA.label if spec.has_beta else "the mean of (1 - κ)^(1/3)",
        **{df: f"{df.label} minus 1" for df in (DF, NOISE_DF) if not isinstance(df.get_prior(spec), float)},
    }
    priors = {
        labels.get(parameter, parameter.label): parameter.get_prior(spec)
        for parameter in CORPUS_PARAMETERS + (TAIL_PARAMETERS if method_traits.estimates_tails else ())
        if parameter.is_present(spec)
    }
    if not method_traits.samples_paths:  # it has point estimates of the free parameters of the bursts
        burst_labels = {parameter.label for parameter in bursts.BURST_PARAMETERS}
        priors = {
            label: prior for label, prior in priors.items() if label not in burst_labels or isinstance(prior, float)
        }
    elif not seasonality.build_seasonal_design(dates, spec.cycles).empty:
        priors["each seasonal coefficient"] = NormalPrior(prior="normal", mu=0, sigma=spec.cycles.sigma)
    if list_covariates(inputs.fit):
        parameters = covariates.COVARIATE_MEAN, covariates.COVARIATE_SPREAD
        priors |= {parameter.label: parameter.get_prior(spec) for parameter in parameters}
    if free := [f"{_format_prior(prior)} for {label}" for label, prior in priors.items() if isinstance(prior, Prior)]:
        yield Statement("The priors were", join_phrases(free))
    if fixed := [f"{label} at {value:g}" for label, value in priors.items() if isinstance(value, float)]:
        yield Statement("We fixed", join_phrases(fixed))


def _format_prior(prior: Prior) -> str:
    if isinstance(prior, LogNormalPrior):
        return f"LogNormal(log {prior.median:g}, {prior.sigma:g})"
    arguments = ", ".join(f"{value:g}" for value in prior.model_dump(exclude={"prior"}).values())
    return f"{prior.prior.title().replace('-', '')}({arguments})"


def _describe_likelihood(inputs: ReportInputs) -> Iterator[Statement]:
    method_traits = inputs.fit.settings.method_traits
    yield Statement(method_traits.likelihood_description)
    if inputs.fit.spec.bursts and method_traits.samples_paths:
        yield Statement(
            "Any bursts that were plateaus, or very large relative to a word's other innovations, were first imputed "
            "by stochastic expectation-maximisation with a wider family of shapes, and then fixed at those values, "
            "while the other bursts were sampled"
        )
    elif inputs.fit.spec.bursts:
        yield Statement(
            "The bursts were first imputed by stochastic expectation-maximisation with a wider family of shapes, and "
            "were subtracted from each series unless their total power was negligible"
        )
        yield Statement("The parameters of the bursts have normal approximations around those estimates")


def _describe_sampling(inputs: ReportInputs) -> Iterator[Statement]:
    fit, settings, diagnostics = inputs.fit, inputs.fit.settings, inputs.fit.diagnostics
    other_updates = settings.method_traits.sampler_description
    if other_updates and fit.uses_legacy_sampling:
        other_updates = ", alternating with Metropolis moves"
    yield Statement(
        f"We ran the No-U-Turn sampler{cite('hoffman2014')}{other_updates}{',' * bool(other_updates)} in",
        f"{format_count(fit.posterior.sizes['chain'], 'chain')} of {fit.posterior.sizes['draw']:,} draws after "
        f"{settings.tune:,} warm-up iterations (seed {settings.seed})",
    )
    yield Statement(
        "The chains converged" if fit.converged else "THE CHAINS DID NOT CONVERGE, so the results are unreliable"
    )
    if diagnostics.max_r_hat is not None:
        yield Statement(f"The largest rank-normalised R-hat{cite('vehtari2021')} was", f"{diagnostics.max_r_hat:.3f}")
    if (ess := fit.memory_estimate.ess_bulk) is not None:
        yield Statement(f"The bulk effective sample size of {inputs.symbol} was", f"{ess:,.0f}")
    yield Statement("The sampler had", format_count(diagnostics.divergences, "divergent transition"))
    if not fit.complete:
        yield Statement("THE FIT IS INCOMPLETE: the sampling was interrupted")


def _describe_intervals(inputs: ReportInputs) -> Iterator[Statement]:
    fit, adjustment = inputs.fit, inputs.fit.adjustment
    yield Statement("Intervals are equal-tailed credible intervals of probability", f"{100 * fit.settings.ci_prob:g}%")
    if adjustment:
        yield Statement(
            "The posterior of β is a generalised one, which allows for shocks that are common to several words by an "
            "added error with an sd of",
            f"{adjustment.shared_sd:.3f} ({format_count(round(adjustment.effective_words), 'effective word')})",
        )
        if adjustment.method_sd:
            source = (
                "the imputation of bursts and for any excess distance from the marginal estimate of the same words"
                if fit.settings.method_traits.samples_paths
                else "the method's approximations"
            )
            yield Statement(f"A further error, for {source}, had an sd of", f"{adjustment.method_sd:.3f}")
    elif fit.memory_estimate.sd:
        yield Statement(f"The interval of {inputs.symbol} treats the words as independent")
    if inputs.half_test is not None:
        yield Statement(
            f"The Bayes factor for β = 1/2 against the prior is the Savage-Dickey density ratio{cite('dickey1971')}, "
            "with a probit-normal approximation to the posterior"
        )


def _describe_differences(inputs: ReportInputs) -> Iterator[Statement]:
    """Describe the estimates of β by time scale, by period and by group."""
    fit = inputs.fit
    if inputs.time_scales is not None:
        yield Statement(
            "We estimated β by time scale, from a normal approximation to the posterior of a piecewise power-law "
            "spectrum of",
            format_count(inputs.time_scales.word_count, "word"),
        )
    if (periods := inputs.periods) is not None:
        yield Statement(
            f"We estimated β by period with the {periods.method} method, and tested its equality by {_EQUALITY_TEST}, "
            "pairing",
            f"the same {format_count(len(periods.words), 'word')} in {len(periods.table):,} periods",
        )
    if fit.group_comparison:
        dependence = "allow for shocks that the groups share" if fit.settings.adjust else "treat words as independent"
        yield Statement(
            f"We tested the equality of β by {_EQUALITY_TEST}, with marginal estimates whose differences {dependence}, "
            "in",
            f"{len(fit.group_estimates):,} groups of the eligible words",
        )
    if fit.frequency_trend:
        yield Statement(
            "We regressed the β of the quartiles of frequency on their log mean counts, before and after binomial "
            "thinning of each word to a mean count of",
            f"{fit.frequency_trend.thinned_mean_count:,.1f}",
        )


def _describe_validation(inputs: ReportInputs) -> Iterator[Statement]:
    """Describe the predictive checks and the comparison."""
    if (checks := inputs.checks) is not None:
        yield Statement(
            f"The posterior predictive checks were global envelope tests{cite('myllymaki2017')} of",
            f"{format_count(checks.words, 'word')} against {checks.replicates:,} replicated corpora",
        )
        yield Statement(
            "A misfit is the largest relative difference of an observed curve from the replicates' mean outside their "
            "95% envelope"
        )
    if (comparison := inputs.comparison) is not None:
        yield Statement(
            "We compared the predictive density for a held-out word of",
            f"{len(comparison.ranking)} models ({comparison.method} method, {format_count(comparison.words, 'word')})",
        )


def _describe_software(inputs: ReportInputs) -> Iterator[Statement]:
    versions = inputs.fit.versions
    libraries = [
        f"{name} {versions[key]}" + cite(key) * (key in CITATIONS)
        for name in _LIBRARIES
        if (key := name.lower()) in versions
    ]
    yield Statement(
        "We used",
        f"bayes-wordiff {versions['bayes-wordiff']} on Python {versions['python']}, with {join_phrases(libraries)}",
    )
