"""Jira Cloud and Data Center, against a stand-in."""

import asyncio
import logging
import ssl
from email.utils import formatdate

import pytest
from aiohttp import web
from msgspec.structs import replace

from connectors.records import Failed, Skipped
from connectors.sources.catalogue import open_source
from connectors.sources.jira.issues import JiraSource
from connectors.sources.source import SourceFailed
from ledger import limits
from ledger.memory.facts import Fact
from tests.support.importing import Importer
from tests.support.jira import TOKEN, USER, Jira, refusal

HOUR = 3600


@pytest.fixture(params=["cloud", "data_center"])
def jira(request, started):
    return started(Jira(request.param, path="/jira" * (request.param != "cloud"), page_max=3))


@pytest.fixture
def cloud(started):
    return started(Jira())


def source(jira, cursor=None, *projects, secret=TOKEN, **changes):
    return open_source(replace(jira.settings(*projects), **changes), secret, jira.reach, cursor)


def numbers(source):
    return [each.line for each in source.records()]


def fill(jira, count):
    for number in range(1, count + 1):
        jira.put(f"OPS-{number}", f"Job {number}")


def redirect(to):
    return web.Response(status=302, headers={"Location": to})


def test_an_issue_is_one_fact_that_only_a_real_change_revises(jira, team):
    jira.put("OPS-1", "Backups stall", issuetype="Bug", description="Since Monday.")
    bring = Importer(team.ana)
    assert bring(source(jira).records()) == {"imported": 1}
    before = bring.reports[0].id
    jira.now += 60
    jira.put("OPS-1", comment="Any news?")
    assert bring(source(jira).records()) == {"unchanged": 1}
    jira.put("OPS-1", status="Done", resolution="Fixed")
    jira.issues["WEB-7"] = jira.issues.pop("OPS-1")
    jira.put("WEB-7")
    [record] = source(jira, None, "OPS", "WEB").records()
    assert record[:2] == ("WEB", 7)
    assert record.item == Fact(
        "Jira issue WEB-7: Backups stall (Bug, status: Done, resolution: Fixed)",
        "127.0.0.1/10001",
        details="Since Monday.",
        reference=f"{jira.url}{jira.path}/browse/WEB-7",
    )
    assert (bring([record]), bring.reports[0].id) == ({"imported": 1}, before)


def test_pages_are_read_as_they_are_needed_and_all_of_them(jira):
    fill(jira, 11)
    records = source(jira).records()
    assert (next(records).line, sum("search" in each for each in jira.requests)) == (1, 1)
    assert [each.line for each in records] == list(range(2, 12))


@pytest.mark.parametrize("gone", [[1], [3], [5], [1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 6, 7, 8]])
def test_issues_that_go_between_pages_hide_no_other(started, gone):
    jira = started(Jira("data_center", page_max=3))
    fill(jira, 9)
    records = source(jira).records()
    seen = [next(records).line for _ in range(5)]
    for number in gone:
        del jira.issues[f"OPS-{number}"]
    assert seen + [each.line for each in records] == [each for each in range(1, 10) if each < 6 or each not in gone]


@pytest.mark.parametrize("skew", [-30 * HOUR, 30 * HOUR])
def test_a_later_run_reads_what_changed_by_jiras_own_clock(jira, skew):
    jira.now += skew
    fill(jira, 5)
    jira.now += 2 * HOUR
    first = source(jira)
    for record in first.records():
        if record.line == 4:
            jira.put("OPS-1", "Edited behind the run")
    jira.put("OPS-2", "Indexed late")
    jira.issues["OPS-2"]["updated"] -= 300
    second = source(jira, first.cursor)
    assert (first.is_whole, second.is_whole, numbers(second)) == (True, False, [1, 2])
    jira.projects.add("SET")
    for again in (
        source(jira, second.cursor, "OPS", "SET"),
        source(jira, second.cursor[:-3]),
        JiraSource(jira.settings(), TOKEN, jira.reach, second.cursor, clock=lambda: jira.now - skew + 24 * HOUR),
    ):
        assert (again.is_whole, numbers(again)) == (True, [1, 2, 3, 4, 5])


def test_an_odd_or_restricted_issue_is_one_record(jira, team):
    fill(jira, 5)
    jira.put("OPS-1", security="Staff only")
    jira.put("OPS-2", status=None)
    jira.put("OPS-3", description={"content": 7})
    jira.put("OPS-4", "Half an emoji \ud83d")
    records = list(source(jira).records())
    assert [type(each.item) for each in records] == [Skipped, Failed, Failed, Fact, Fact]
    assert Importer(team.ana)(records) == {"skipped": 1, "failed": 3, "imported": 1}


def test_a_test_finds_the_projects_and_names_what_is_wrong(jira):
    fill(jira, 1)
    assert source(jira).test() == "Signed in to Jira, and found OPS."
    other = {"cloud": "data_center", "data_center": "cloud"}[jira.deployment]
    for wrong, cause in (
        (source(jira, secret="wrong"), "refused the sign-in"),
        (source(jira, None, "OPS", "NOPE"), "no project NOPE"),
        (source(jira, url=f"{jira.url}/elsewhere"), "context path"),
        (source(jira, deployment=other, user=USER), "`deployment`"),
    ):
        for act in (wrong.test, lambda wrong=wrong: numbers(wrong)):
            with pytest.raises(SourceFailed, match=cause):
                act()


def test_a_token_that_ends_during_a_run_fails_it_and_keeps_the_cursor(jira):
    fill(jira, 7)
    reading = source(jira, "old")
    with pytest.raises(SourceFailed, match="refused the sign-in"):
        for _ in reading.records():
            jira.token = "another"
    assert reading.cursor == "old"


def test_it_waits_as_long_as_jira_asks_within_limits(cloud):
    fill(cloud, 1)
    answers = [
        refusal(429, **{"Retry-After": "17"}),
        refusal(503, **{"Retry-After": formatdate(cloud.now + 40, usegmt=True)}),
        refusal(429, **{"Retry-After": "soon"}),
    ]
    cloud.before, waits = lambda request: answers.pop(0) if answers and "search" in request.path else None, []
    reading = JiraSource(cloud.settings(), TOKEN, cloud.reach, None, waits.append)
    assert (numbers(reading), waits) == ([1], [17, 40, 8])
    for seconds, expected in (("1", [2, 4, 8, 16]), ("3600", [])):
        waits.clear()
        cloud.before = lambda request, seconds=seconds: refusal(429, **{"Retry-After": seconds})
        with pytest.raises(SourceFailed, match="limiting requests"):
            numbers(reading)
        assert waits == expected


def test_nothing_is_sent_to_a_host_that_is_not_allowed_or_to_another_origin(cloud, started):
    other = started(Jira())
    with pytest.raises(SourceFailed, match="not allowed"):
        open_source(other.settings(), TOKEN, cloud.reach, None).test()
    cloud.before = lambda request: redirect(other.url + request.path)
    with pytest.raises(SourceFailed, match=f"{other.host} is not allowed"):
        source(cloud).test()
    cloud.reach = cloud.reach._replace(hosts=(cloud.host, other.host))
    with pytest.raises(SourceFailed, match=f"redirects to {other.url}"):
        source(cloud).test()
    assert other.requests == []


def test_a_redirect_within_jira_is_followed_and_no_proxy_is(cloud, started, monkeypatch, caplog):
    proxy = started(Jira())
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "" if name.lower() == "no_proxy" else proxy.url)
    fill(cloud, 1)
    cloud.before = lambda request: redirect(request.raw_path[4:]) if request.path.startswith("/old") else None
    with caplog.at_level(logging.DEBUG):
        assert (numbers(source(cloud, url=f"{cloud.url}/old")), proxy.requests) == ([1], [])
    assert TOKEN not in caplog.text and "Job 1" not in caplog.text


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda: web.Response(text=f"<html>{TOKEN}"), "sign-in page"),
        (lambda: web.json_response({}), "sign-in page"),
        (lambda: web.Response(text="[" * 5000), "sign-in page"),
        (lambda: web.Response(text=" " * 10_001), "An answer is over"),
        (lambda: refusal(500, TOKEN), "status 500"),
        (lambda: redirect("/rest/api/3/search/jql"), "more than 5 times"),
        (lambda: redirect("http://127.0.0.1:port"), "status 302"),
        (lambda: web.json_response({"issues": [], "nextPageToken": "same"}), "do not come to an end"),
        (lambda: web.json_response({"issues": []}, headers={"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}), "token"),
    ],
)
def test_a_bad_answer_fails_the_run_and_is_not_quoted(cloud, monkeypatch, answer, cause):
    monkeypatch.setattr(limits, "JIRA_ANSWER_MAX_BYTES", 10_000)
    cloud.before = lambda request: answer() if "search" in request.path else None
    with pytest.raises(SourceFailed, match=cause) as failure:
        numbers(source(cloud))
    assert TOKEN not in str(failure.value)


def test_a_jira_that_never_answers_is_given_up_on(cloud, monkeypatch):
    monkeypatch.setattr(limits, "SOURCE_STEP_MAX_SECONDS", 0.05)
    cloud.answer = lambda request: asyncio.Event().wait()
    with pytest.raises(SourceFailed, match="did not answer in time"):
        source(cloud).test()


def test_the_certificate_is_verified_and_the_shared_context_left_alone(started):
    jira, named = started(Jira(tls=True)), []
    jira.reach.tls.set_alpn_protocols = named.append
    assert (source(jira).test(), named) == ("Signed in to Jira, and found OPS.", [])
    jira.reach = jira.reach._replace(tls=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    with pytest.raises(SourceFailed, match="certificate of localhost is not trusted"):
        source(jira).test()
