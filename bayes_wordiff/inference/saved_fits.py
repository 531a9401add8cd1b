"""The public function `load`."""

from os import PathLike

from bayes_wordiff.errors import DataError
from bayes_wordiff.inference.derived_groups import add_derived_groups
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.results.serialisation import read_trace


def load(path: str | PathLike[str]) -> Fit:
    """Open a saved fit of the current or an earlier format.

    Parameters
    ----------
    path : str or path
        A file that `Fit.save` or `bayes-wordiff fit --out` wrote.

    Returns
    -------
    Fit
        The fit, in memory. If Dask is installed, counts of over 50 million word-days are read from `path` on demand.

    Raises
    ------
    DataError
        If the file does not exist, is not a complete fit, or comes from a later release.
    """
    try:
        return add_derived_groups(Fit(read_trace(path)))
    except DataError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError, TypeError) as error:  # h5py raises all of these
        raise DataError(
            f"{path} is damaged, or is not a complete saved fit.", "Create one with `bayes-wordiff fit --out`."
        ) from error
