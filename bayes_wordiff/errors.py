"""The exceptions that the package raises for input that it cannot use."""


class WordiffError(ValueError):
    """Invalid input or usage. The message is `reason`, followed by `remedy`.

    Attributes
    ----------
    reason : str
        What is wrong.
    remedy : str
        What the user can do about it. It is empty if `reason` includes that.
    """

    def __init__(self, reason: str = "", remedy: str = "") -> None:
        super().__init__(f"{reason} {remedy}" if remedy else reason)
        self.reason, self.remedy = reason, remedy


class DataError(WordiffError):
    """A table of counts or totals, or a saved result, cannot be used."""


class SpecError(WordiffError):
    """A model file or an option is invalid."""


class DownloadError(WordiffError):
    """A request to a web service was refused, failed or returned no data."""
