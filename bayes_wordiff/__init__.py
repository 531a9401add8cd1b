"""Measure long memory in daily counts with a hierarchical Bayesian random diffusion model.

`__init__.pyi` lists the public names. Each is imported on first use, which keeps `import bayes_wordiff` and
`bayes-wordiff --help` fast.
"""

from typing import Any

import lazy_loader

_get_export, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version("bayes-wordiff")
    return _get_export(name)
