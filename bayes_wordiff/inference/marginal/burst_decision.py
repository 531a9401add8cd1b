"""One decision on the subtraction of bursts, for marginal estimates that are to be compared.

A fit subtracts no bursts if they are weak. The subtraction moves beta even then, so estimates on either side of that
threshold would differ although their memory does not.
"""

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.inference.marginal.method import MarginalMethod
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.burst_pilot import run_pilot
from bayes_wordiff.spectral.series import transform_counts


def has_strong_bursts(selection: Selection, spec: Spec) -> bool:
    """Return whether a marginal fit of `spec` to `selection` would subtract bursts."""
    return (
        spec.bursts is not None
        and run_pilot(transform_counts(selection, spec, keep_partitions=True), spec).strength > 0
    )


def create_marginal_method(spec: Spec, subtracts_bursts: bool) -> MarginalMethod:
    """Return the marginal method with the given decision, whatever the strength of the bursts is."""
    method_spec = spec if subtracts_bursts else spec.model_copy(update={"bursts": None})
    return MarginalMethod(method_spec, always_subtract_bursts=subtracts_bursts)
