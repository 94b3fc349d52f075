"""The official MCP conformance scenarios that apply, and Claude Code. Both need Node, which is installed here."""

import asyncio
import os
import re
import socket
import subprocess

import aiohttp
import pytest
import rattler
from aiohttp import web
from anyio.from_thread import start_blocking_portal

pytestmark = pytest.mark.network

PACKAGES = ["@modelcontextprotocol/conformance@0.2.0-alpha.12", "@anthropic-ai/claude-code@2.1.358"]
BOTH = ["tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"]
SCENARIOS = {
    "2025-11-25": ["server-initialize", "ping", *BOTH],
    "2026-07-28": ["server-stateless", "caching", "http-header-validation", "sep-2164-resource-not-found", *BOTH],
}
# These four checks call diagnostic tools that only the suite's reference server has.
EXPECTED_FAILURES = """server:
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
"""


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a command line with Node 24, which the conformance suite needs, and the packages on its PATH."""
    home = tmp_path_factory.mktemp("node")

    async def install_node():
        packages = await rattler.solve(
            ["conda-forge"], ["nodejs 24.*"], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(packages, home / "node", show_progress=False)

    def run(line, **variables):
        path = f"{home}/node/bin:{home}/node_modules/.bin:{os.environ['PATH']}"
        environment = os.environ | {"PATH": path} | variables
        done = subprocess.run(line, shell=True, cwd=home, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    asyncio.run(install_node())
    (home / "expected.yml").write_text(EXPECTED_FAILURES)
    (home / "package.json").write_text("{}")
    run(f"npm install --no-audit --no-fund --ignore-scripts {' '.join(PACKAGES)}")
    run("node node_modules/@anthropic-ai/claude-code/install.cjs")
    return run


@pytest.fixture(scope="module")
def signed_in_url(running):
    """The suite cannot send a token, so this proxy adds one. Every other header goes through, Host and Origin too."""
    daybook, server = running
    authorization = f"Bearer {daybook.token('ana', 'conformance')}"

    async def forward(request):
        headers = [*request.headers.items(), ("Authorization", authorization)]
        url, body = server.url + request.path_qs, await request.read()
        async with aiohttp.request(request.method, url, headers=headers, data=body) as reply:
            return web.Response(status=reply.status, headers=reply.headers, body=await reply.read())

    async def start(listener):
        runner = web.ServerRunner(web.Server(forward))
        await runner.setup()
        await web.SockSite(runner, listener).start()
        return runner

    with socket.create_server(("127.0.0.1", 0)) as listener, start_blocking_portal() as portal:
        runner = portal.call(start, listener)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        portal.call(runner.cleanup)


@pytest.mark.parametrize(("version", "scenario"), [(era, name) for era, names in SCENARIOS.items() for name in names])
def test_conformance(shell, signed_in_url, version, scenario):
    options = f"--scenario {scenario} --spec-version {version} --expected-failures expected.yml"
    assert re.search(r"Passed: [1-9]", shell(f"conformance server --url {signed_in_url} {options}"))


def test_claude_code_connects_with_the_printed_line(shell, running, tmp_path):
    [line] = [line for line in running[1].welcome.splitlines() if "claude mcp add" in line]
    offline = {
        "HOME": str(tmp_path),
        "CLAUDE_CONFIG_DIR": str(tmp_path),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    assert re.search(r"daybook: .* Connected", shell(f"{line} && claude mcp list", **offline))
