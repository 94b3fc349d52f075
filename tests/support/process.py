"""The real `daybook` command, in processes of its own."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

DAYBOOK = [str(Path(sys.executable).with_name("daybook"))]
REPOSITORY = Path(__file__).parents[2]


class Daybook:
    """One data folder, or one database URL. `options` go to `subprocess`."""

    def __init__(self, data, command=DAYBOOK, environment=None, **options):
        self.command, self.options = command, options
        self.environment = (
            os.environ
            | {"DAYBOOK_DATA": str(data), "XDG_CONFIG_HOME": str(Path(data).parent / "config")}
            | (environment or {})
        )

    def attempt(self, *arguments, input=None, **variables):
        environment = self.environment | variables
        return subprocess.run(
            [*self.command, *arguments],
            input=input,
            env=environment,
            capture_output=True,
            text=True,
            timeout=300,
            **self.options,
        )

    def __call__(self, *arguments, **variables):
        done = self.attempt(*arguments, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def json(self, *arguments, **variables):
        return json.loads(self(*arguments, "--json", **variables))

    def fails(self, *arguments, **variables):
        """The one line that it fails with."""
        done = self.attempt(*arguments, **variables)
        assert done.returncode in (1, 2), (done.stdout, done.stderr)
        [line] = done.stderr.splitlines()
        return line

    def token(self, person, app=None, *options):
        return self("token", "create", "--person", person, *(["--app", app] if app else []), *options)

    def serve(self, *arguments, port=0):
        command = [*self.command, "serve", "--port", str(port), "--owner", "ana", *arguments]
        return serving(command, env=self.environment, **self.options)


class Server:
    def __init__(self, process, log):
        self.process, self._log, self.welcome = process, log, ""
        while "Ctrl-C" not in self.welcome:
            line = process.stdout.readline()
            assert line, self.log()
            self.welcome += line
        self.url = re.search(r"http://[\d.:]+", self.welcome)[0]
        self.port = int(self.url.rpartition(":")[2])

    def log(self):
        return Path(self._log.name).read_text()


@contextmanager
def serving(command, **options):
    """Yields once the server has said that it is up. Unless the test killed it, it must then stop cleanly."""
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, text=True, **options
        ) as process,
    ):
        try:
            server = Server(process, log)
            yield server
        finally:
            running = process.poll() is None
            process.terminate()
            try:
                status = process.wait(60)
            finally:
                process.kill()
        assert status == 0 or not running, server.log()
