"""Results that are saved as the JSON object that their command prints."""

import json
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

from bayes_wordiff.errors import DataError
from bayes_wordiff.results.migrations import migrate_json_result
from bayes_wordiff.results.serialisation import validate_format_version
from bayes_wordiff.utils.atomic_write import write_atomically


class JsonResult:
    """A base class that adds `save` and `load`. A subclass extends `to_dict` and implements `_from_dict`."""

    command: ClassVar[str]
    """The name of the command that produces the result."""
    format_version: ClassVar[int]
    """The current version of the subclass's format. `migrations.py` upgrades the earlier ones."""
    corpus: str
    """The `Selection.fingerprint` of the counts."""

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serialisable values that `--json` prints."""
        return {"command": self.command, "format": self.format_version, "corpus": self.corpus}

    @classmethod
    def _from_dict(cls, document: dict[str, Any]) -> Self:
        raise NotImplementedError

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result as JSON.

        Parameters
        ----------
        path : str or path
            The destination. An existing file is replaced only when the new one is complete.
        """
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(self.to_dict(), indent=1) + "\n")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a saved result of the current or an earlier format.

        Parameters
        ----------
        path : str or path
            A file that `save` wrote, or that holds the output of `--json`.

        Returns
        -------
        An instance of this class.

        Raises
        ------
        DataError
            If the file is unreadable or incomplete, or comes from another command or a later release.
        """
        try:
            document = json.loads(Path(path).read_bytes())
            if document["command"] != cls.command:
                raise DataError(f"{path} is from another command than `{cls.command}`.")
            validate_format_version(path, document["format"], cls.format_version)
            migrate_json_result(document)
            return cls._from_dict(document)
        except DataError:
            raise
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}.") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise DataError(
                f"{path} is not a complete result of `bayes-wordiff {cls.command} --out FILE.json`."
            ) from error
