"""Makes the environment for `make`: environment.py FOLDER REQUIREMENTS. It uses the standard library alone."""

import os
import shutil
import subprocess
import sys
import urllib.request
import venv
from pathlib import Path

PIP_ZIPAPP = os.environ.get("PIP_ZIPAPP_URL", "https://bootstrap.pypa.io/pip/pip.pyz")


def succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def find_pip(folder: Path) -> "list[str]":
    """A pip that installs into the environment. Debian and Ubuntu ship Python without `ensurepip`, or any pip."""
    python = str(folder / "bin" / "python")
    if succeeds(python, "-m", "pip", "--version") or succeeds(python, "-m", "ensurepip"):
        return [python, "-m", "pip"]
    for outside in ([sys.executable, "-m", "pip"], [shutil.which("pip3") or "false"]):
        if succeeds(*outside, "--python", python, "list"):
            return [*outside, "--python", python]
    zipapp = folder / "pip.pyz"
    try:
        with urllib.request.urlopen(PIP_ZIPAPP, timeout=60) as response:
            zipapp.write_bytes(response.read())
    except OSError as error:
        sys.exit(f"This Python has no pip, and fetching {PIP_ZIPAPP} failed ({error}). Install pip, then try again.")
    return [python, str(zipapp)]


def main(folder: Path, requirements: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Daybook needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12")
    print(f"Setting up {folder} from {requirements}", file=sys.stderr)
    if not (folder / "bin" / "python").exists():
        venv.create(folder, symlinks=True, clear=True)
    install = [*find_pip(folder.absolute()), "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
    if subprocess.run([*install, "--requirement", requirements, "--editable", "."], check=False).returncode:
        sys.exit("Installing failed. Mend what pip says above, then try again.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
