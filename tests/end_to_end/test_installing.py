"""From a fresh clone, a wheel and a git URL to a running server."""

import os
import pwd
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.process import REPOSITORY, Daybook, serving

UV = str(Path(sys.executable).with_name("uv"))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(folder):
    """The working tree as a repository of its own, in a folder with a space in its name."""
    clone = folder / "a clone"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY).split("\0"):
        if (REPOSITORY / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, clone / name)
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m all"):
        run("git", *command.split(), cwd=clone)
    return clone


def saves_and_recalls(daybook, server):
    variables = {"DAYBOOK_URL": server.url, "DAYBOOK_TOKEN": daybook.token("ana", "editor")}
    daybook("remember", "We deploy on Tuesdays", "--scope", "global", **variables)
    assert "Tuesdays" in daybook("recall", "deploying", **variables)


def test_the_pinned_requirements_hold_versions_and_nothing_else():
    for name in ("requirements.txt", "requirements-dev.txt"):
        assert all(
            re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]*)?", line) for line in (REPOSITORY / name).read_text().splitlines()
        )


@pytest.mark.network
def test_make_run_works_as_an_ordinary_user_whose_python_lacks_ensurepip(folder, clone):
    (folder / "shadow").mkdir()
    (folder / "shadow/ensurepip.py").write_text("raise ImportError")
    python, options, environment = sys._base_executable, {}, {"PYTHONPATH": str(folder / "shadow"), "HOME": str(folder)}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        options = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        if subprocess.run(["test", "-x", python], **options).returncode:
            python, environment["PATH"] = "/usr/bin/python3", "/usr/bin:/bin"
        run("chown", "-R", "nobody", str(folder))
    daybook = Daybook(folder / "data", [str(clone / ".venv/bin/daybook")], environment, cwd=clone, **options)
    command = ["make", "run", f"PYTHON={python}", "ARGS=--port 0 --owner ana"]
    with serving(command, env=daybook.environment, cwd=clone, **options) as server:
        saves_and_recalls(daybook, server)
        assert not (clone / ".venv/bin/pip").exists()
        psutil.Process(server.process.pid).children()[0].terminate()
        assert server.process.wait(60) == 0


@pytest.mark.network
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_as_a_tool_it_serves_on_conda_forges_postgres(folder, clone, source):
    if source == "wheel":
        run(UV, "build", "--wheel", "--out-dir", str(folder), str(clone))
    package = str(next(folder.glob("*.whl"))) if source == "wheel" else f"git+{clone.as_uri()}"
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    run(UV, "tool", "install", "--python", sys._base_executable, package, env=os.environ | places)
    shutil.rmtree(clone)
    daybook = Daybook(
        folder / "my data", [str(folder / "bin/daybook")], {"DAYBOOK_POSTGRES_BIN": "conda-forge"}, cwd="/"
    )
    with daybook.serve() as server:
        saves_and_recalls(daybook, server)
    assert (folder / "my data/postgres/private/cluster/PG_VERSION").read_text() == "18\n"
    del daybook.environment["DAYBOOK_POSTGRES_BIN"]
    assert daybook.json("overview")["entriesTotal"] == 1
