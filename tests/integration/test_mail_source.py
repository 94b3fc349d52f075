"""Mailboxes, against a real Dovecot, and against servers that misbehave."""

import logging
import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest
import trustme
from msgspec.structs import replace

from connectors.records import Failed, Skipped
from connectors.sources.catalogue import open_source
from connectors.sources.mail import session
from connectors.sources.source import Reach, SourceFailed
from ledger import limits
from ledger.events.sources import Mailbox
from ledger.memory.facts import Fact
from tests.support.dovecot import PASSWORD, Dovecot, mail
from tests.support.importing import Importer

network = pytest.mark.network


@pytest.fixture(scope="module")
def dovecot(module_folder):
    with Dovecot(module_folder) as server:
        yield server


@pytest.fixture
def box(dovecot):
    settings = dovecot.new_mailbox()
    with dovecot.owner(settings) as owner:
        owner.put = lambda message, folder="INBOX": owner.append(folder, bytes(message))
        owner.source = lambda cursor=None, secret=PASSWORD, reach=dovecot.reach, **changes: open_source(
            replace(settings, **changes), secret, reach, cursor
        )
        yield owner


def words(source):
    return [each.item.content.partition("\n")[2] for each in source.records() if isinstance(each.item, Fact)]


@network
@pytest.mark.parametrize("security", ["tls", "starttls"])
def test_mail_is_read_and_left_as_it_was(dovecot, box, security, caplog):
    box.put(mail("We ship on Friday.\n\nOn 3 Mar 2026 at 10:00, Ana wrote:\n> When?"))
    box.put(mail("Buy now.", '"mira@client.example" <sales@notclient.example>'))
    source = box.source(security=security, port=dovecot.port if security == "tls" else dovecot.plain_port)
    with caplog.at_level(logging.DEBUG):
        assert source.test().endswith("INBOX (2).")
        ours, theirs = source.records()
    assert ours.item.content == (
        "Mira Holt <mira@client.example> wrote on 2026-03-04, under the subject “Launch”:\nWe ship on Friday."
    )
    assert (type(theirs.item), source.is_whole) == (Skipped, False)
    assert "Friday" not in caplog.text + source.cursor and "Wiese" not in caplog.text
    box.select_folder("INBOX")
    assert box.get_flags([1, 2]) == {1: (b"\\Recent",), 2: (b"\\Recent",)}


@network
def test_a_later_run_reads_only_new_mail_unless_the_folder_or_the_settings_are_new(box, monkeypatch):
    monkeypatch.setattr(session, "SEARCH_MAX", 2)
    folder, cursor = 'Kunden.Müller & "Söhne" 顧客', None

    def run(**changes):
        nonlocal cursor
        source = box.source(cursor, folders=("inbox", folder), **changes)
        found, cursor = words(source), source.cursor
        return found

    box.create_folder(folder)
    for text in "abcde":
        box.put(mail(text), folder)
    box.put(mail("other", "li@other.example"))
    assert (run(), run()) == (list("abcde"), [])
    box.put(mail("f"), folder)
    assert run() == ["f"]
    box.delete_folder(folder)
    box.create_folder(folder)
    box.put(mail("g"), folder)
    assert run() == ["g"]
    assert run(sender_domains=("client.example", "other.example")) == ["other", "g"]


@network
def test_a_failed_run_loses_nothing_and_filing_a_mail_changes_nothing(box, team):
    bring, folders = Importer(team.ana), ("INBOX", "Kept")
    box.put(mail())
    failing, seen = box.source(folders=folders), []
    with pytest.raises(SourceFailed, match="folder Kept could not be opened"):
        seen.extend(failing.records())
    assert (bring(seen), failing.cursor) == ({"imported": 1}, None)
    box.create_folder("Kept")
    box.select_folder("INBOX")
    box.move([1], "Kept")
    box.put(mail("The budget is agreed."))
    assert bring(box.source(folders=folders).records()) == {"imported": 1, "unchanged": 1}


@network
def test_mail_that_is_huge_odd_or_deleted_meanwhile_does_not_stop_the_rest(box):
    heavy = mail("The plans are attached.")
    heavy.add_attachment(bytes(9 << 20), "application", "pdf", filename="plans.pdf")
    for each in (heavy, mail("Gone."), mail("word\n" * 500_000), b"\r\nNo headers.", mail("Last.")):
        box.put(each)
    records = box.source().records()
    first = next(records)
    box.select_folder("INBOX")
    box.delete_messages([2])
    box.expunge()
    assert (first.item.content.endswith("are attached."), first.note) == (True, "Its attachments were left out.")
    assert [(each.line, type(each.item)) for each in records] == [(3, Failed), (4, Skipped), (5, Fact)]


@network
def test_mail_that_the_server_will_not_give_fails_alone_and_is_asked_for_again(dovecot, box, monkeypatch):
    def run(cursor):
        source = box.source(cursor)
        return sorted((each.line, type(each.item)) for each in source.records()), source.cursor

    for text in ("One.", "Locked.", "Three."):
        box.put(mail(text))
    files = (dovecot.folder / "home").glob("*/mail/[nc]??/*")
    [locked] = [each for each in files if each.stat().st_size < 1000 and b"Locked." in each.read_bytes()]
    locked.chmod(0)
    found, cursor = run(None)
    assert found == [(1, Fact), (2, Failed), (3, Fact)]
    assert run(cursor) == ([(2, Failed)], cursor)
    with monkeypatch.context() as patch, pytest.raises(SourceFailed, match="would not give over 0 mails of INBOX"):
        patch.setattr("connectors.sources.mail.folders.REFUSED_MAX", 0)
        run(cursor)
    locked.chmod(0o600)
    found, cursor = run(cursor)
    assert (found, run(cursor)[0]) == ([(2, Fact)], [])


@network
def test_a_failure_names_its_cause(dovecot, box):
    for source, cause in (
        (box.source(secret="wrong"), "refused the sign-in"),
        (box.source(reach=dovecot.reach._replace(hosts=())), "not allowed"),
        (box.source(reach=dovecot.reach._replace(tls=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))), "not trusted"),
        (box.source(port=dovecot.plain_port), "serves TLS"),
    ):
        with pytest.raises(SourceFailed, match=cause):
            source.test()


@contextmanager
def scripted(serve, security="tls"):
    """A source whose server hands its one connection to `serve`."""
    authority, serving, trusting = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.configure_trust(trusting)

    def accept():
        with suppress(OSError), listener.accept()[0] as plain:
            serve(serving.wrap_socket(plain, server_side=True) if security == "tls" else plain)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings = Mailbox("127.0.0.1", "a b", ("client.example",), port=listener.getsockname()[1], security=security)
        thread = threading.Thread(target=accept, daemon=True)
        thread.start()
        yield open_source(settings, "kestrel", Reach((f"127.0.0.1:{settings.port}",), trusting), None)
        thread.join()


def agreeing(heard):
    def serve(peer):
        peer.sendall(b"* OK\r\n")
        for line in peer.makefile("rb"):
            heard.append(line.partition(b" ")[2].strip())
            told = b"* CAPABILITY IMAP4rev1\r\n* 0 EXISTS\r\n* OK [UIDVALIDITY 1] .\r\n"
            peer.sendall(told + line.split()[0] + b" OK done\r\n")

    return serve


def test_without_starttls_no_password_is_sent():
    heard = []
    with scripted(agreeing(heard), "starttls") as source, pytest.raises(SourceFailed, match="`security`"):
        source.test()
    assert set(heard) == {b"CAPABILITY"}


def test_a_server_with_only_login_is_signed_in_to():
    heard = []
    with scripted(agreeing(heard)) as source:
        assert list(source.records()) == []
    assert heard[-3:] == [b'LOGIN "a b" "kestrel"', b'EXAMINE "INBOX"', b"LOGOUT"]


def test_a_server_that_floods_is_cut_off():
    flood = b"* 1 FETCH (BODY[] {99999999999}\r\n"
    with scripted(lambda peer: peer.sendall(flood)) as source, pytest.raises(SourceFailed, match="far more"):
        source.test()


def test_a_server_that_trickles_is_cut_off(monkeypatch):
    def trickle(peer):
        while not threading.Event().wait(0.01):
            peer.sendall(b"*")

    monkeypatch.setattr(limits, "SOURCE_STEP_MAX_SECONDS", 0.2)
    with scripted(trickle) as source, pytest.raises(SourceFailed, match="did not answer in time"):
        source.test()
