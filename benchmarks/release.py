"""Release 0.1.0, installed from the repository's history in a virtual environment of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import REPOSITORY_ROOT, Environment

RELEASE_COMMIT = "c8e8e71"
_PEER_PACKAGES = "jax", "pyelw", "tidynamics"
_DEFAULT_DIRECTORY = REPOSITORY_ROOT / "build" / "release-0.1.0"


def load_release(directory: Path | None) -> Environment:
    """Return the virtual environment in `directory`. Without one, install the release and the peers once."""
    if directory is None:
        directory, marker = _DEFAULT_DIRECTORY, _DEFAULT_DIRECTORY / "installed"
        if not marker.exists():
            _install_release(directory)
            marker.touch()
    release = Environment(directory.absolute() / "bin" / "python")
    if not (release.python.exists() and release.has_modules("bayes_wordiff")):
        raise SystemExit(f"{directory} is not a virtual environment with bayes-wordiff.")
    return release


def _install_release(directory: Path) -> None:
    print(f"Installing commit {RELEASE_COMMIT} in {directory}", file=sys.stderr)
    python, uv = directory / "bin" / "python", os.environ.get("UV")  # `uv run` sets it
    installer = (
        [uv, "pip", "install", "--compile-bytecode", "--python", python] if uv else [python, "-m", "pip", "install"]
    )
    with tempfile.TemporaryDirectory() as source_directory:
        archive = Path(source_directory) / "source.tar"
        for command in (
            ["git", "-C", REPOSITORY_ROOT, "archive", "--output", archive, RELEASE_COMMIT],
            ["tar", "-xf", archive, "-C", source_directory],
            [sys.executable, "-m", "venv", "--clear", *["--without-pip"] * bool(uv), directory],
            [*installer, "--quiet", source_directory, *_PEER_PACKAGES],
        ):
            if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
                raise SystemExit(f"Cannot install {RELEASE_COMMIT}. Use a full clone, or pass --release DIRECTORY.")
