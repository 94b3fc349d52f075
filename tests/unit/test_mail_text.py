"""What becomes of one mail."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.records import Failed, Skipped
from connectors.sources.mail.html_text import text_of
from connectors.sources.mail.message import is_from, record_of
from connectors.sources.mail.own_words import own_words
from ledger.memory.facts import Fact
from tests.support.dovecot import mail

SENDER = "Mira Holt mira@client.example"
HEAD = b"From: mira@client.example\r\n"


def item(message):
    return record_of(bytes(message), "INBOX", 1).item


def words(message):
    return item(message).content.partition("\n")[2]


@pytest.mark.parametrize(
    ("sender", "expected"),
    [
        ("mira@client.example", True),
        ("Mira <MIRA@EU.Client.Example>", True),
        ('"Holt, Mira <m@other.example>" <mira@client.example> (sales)', True),
        ("Jörg <jörg@bücher.example>", True),
        ("mira@notclient.example", False),
        ("mira@client.example.other.example", False),
        ('"mira@client.example" <x@other.example>', False),
        ("mira@client.example <x@other.example>", False),
        ("=?utf-8?q?=3Cmira=40client.example=3E?= <x@other.example>", False),
        ('"mira@client.example"@other.example', False),
        ("mira@client.example@other.example", False),
        ("mira@client.example, x@other.example", False),
        ("mira@client.example\r\nFrom: x@other.example", False),
        ("client.example", False),
        ("", False),
    ],
)
def test_a_sender_is_known_by_the_domain_of_their_address(sender, expected):
    assert is_from(f"From: {sender}\r\n\r\n".encode(), ("client.example", "xn--bcher-kva.example")) is expected


@pytest.mark.parametrize(
    "rest",
    [
        "On Tue, Mar 3, 2026 at 10:00 AM Ana Ruiz <\nana@example.com> wrote:\n\n> When?\n>\n>> Soon",
        "On 3 Mar 2026, at 10:00, Ana <ana@example.com> wrote:\n\nWhen, unmarked?",
        "Am 03.03.26 um 10:00 schrieb Ana Ruiz:\n> Wann?",
        "Le 3 mars 2026 à 10:00, Ana a écrit\xa0:\n> Quand ?",
        "El mar, 3 mar 2026 a las 10:00, Ana (<ana@example.com>)\nescribió:\n> ¿Cuándo?",
        "Ana Ruiz <ana@example.com> writes:\n> When?",
        "-----Original Message-----\nWhen?",
        "________________________________\nFrom: Ana\nSent: Tuesday\nTo: Mira\nSubject: Launch\n\nWhen?",
        "Viele Grüße\nMira\n\nVon: Ana\nGesendet: Dienstag\nAn: Mira\nBetreff: Start\n\nWann?",
        "---------- Forwarded message ---------\nAnother's words.",
        "-- \nMira Holt\nWe make the best widgets in town.",
        "--\nMira Holt\nWidgets",
        "Kind regards,\n\nMira Holt\nHead of Widgets\n+44 20 7946 0000\n\nSent from my iPhone",
        "Thanks,\nMira\n\nThis email and its attachments are confidential,\nand for the intended recipient only.",
        "Get Outlook for iOS<https://example.com/app>",
    ],
)
def test_quotes_and_signatures_go(rest):
    assert own_words(f"Friday.\n\n{rest}\n", SENDER) == "Friday."


@pytest.mark.parametrize(
    "text",
    [
        "Thanks!",
        "Hi Ana,\n\nThanks!\n\nShip Friday",
        "On 3 March the auditor wrote:\nKeep logs for a year.",
        "The freeze runs\nFrom: Monday\nTo: Friday",
        "We need Python\n>= 3.11",
        "Step one\n--\nStep two",
        "Friday.\n\nBest,\nMira\n\nPS: bring the keys",
        "Friday.\n\nThis message is confidential until the launch.",
    ],
)
def test_what_only_looks_like_them_stays(text):
    assert own_words(text, SENDER) == text


def test_replies_between_and_below_quotes_stay():
    text = "On 3 Mar 2026 10:00, Ana wrote:\n> When?\nFriday.\n\n> Where?\n\nIn Oslo.\n-- \nMira"
    assert own_words(text, SENDER) == "Friday.\n\nIn Oslo."


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            "<title>x</title><style>p{}</style><p>R&amp;D\n <b>ships</b><br><s>Monday</s><p style='display: none'>x",
            "R&D ships\n~~Monday~~",
        ),
        (
            "<ul><li>a<li><a href='https://example.com/b'>b</a></ul><table><tr><td>c<td>d</table><pre>e\n  f</pre>",
            "- a\n- b (https://example.com/b)\n\nc | d\n\ne\n  f",
        ),
        (
            "<div class=gmail_quote><div class=gmail_attr>On 3 Mar 10:00 Ana wrote:<br></div>"
            "<blockquote class=gmail_quote>When?</blockquote><div>Friday.</div></div><div class=gmail_signature>M",
            "Friday.",
        ),
        ("Friday.<blockquote type=cite>When?</blockquote><blockquote>Mine.</blockquote>", "Friday.\n\nMine."),
        ("Friday.<hr><div><b>From:</b> Ana<br><b>Sent:</b> Tuesday<br><b>Subject:</b> Launch</div>When?", "Friday."),
        (
            "<table><tr><td><p>Friday.</p></td><td><p>Oslo</p></td></tr></table>",
            "Friday. | Oslo",
        ),
        ("<div>" * 3000 + "Deep.", "Deep."),
    ],
    ids=range(7),
)
def test_mail_that_is_only_html(html, expected):
    assert words(mail(html, subtype="html")) == expected


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("text/plain; charset=ISO-8859-1", "“Grüße” €5".encode("cp1252"), "“Grüße” €5"),
        ("text/plain; charset=iso-2022-jp", "金曜日".encode("iso-2022-jp"), "金曜日"),
        ("text/plain", "Grüße".encode(), "Grüße"),
        ("text/plain; format=flowed", b"We ship \r\non Friday. \r\n\r\nYes.\r\n-- \r\nM", "We ship on Friday.\n\nYes."),
    ],
)
def test_character_sets_and_flowed_lines(kind, body, expected):
    assert words(HEAD + f"Content-Type: {kind}\r\n\r\n".encode() + body) == expected


def test_a_fact_says_who_when_and_what_and_its_id_is_its_senders():
    message = mail("Ja.", "Jörg Süß <jorg@client.example>", Subject="Größe", Message_ID="<1@client.example>")
    message.add_attachment("Not this.", filename="notes.txt")
    message.add_attachment(mail("Nor this."))
    record = record_of(bytes(message), "INBOX", 7)
    assert record.item == Fact(
        "Jörg Süß <jorg@client.example> wrote on 2026-03-04, under the subject “Größe”:\nJa.",
        "<1@client.example> jorg@client.example",
        valid_from="2026-03-04T09:30:00+01:00",
    )
    assert record.note == "Its attachments were left out."
    bare = [item(HEAD + b"Date: soon\r\n\r\n" + text) for text in (b"One.", b"One.", b"Two.")]
    assert bare[0].content == "mira@client.example wrote:\nOne."
    assert bare[0].source == bare[1].source != bare[2].source


@pytest.mark.parametrize(
    ("raw", "kind"),
    [
        (HEAD + b"Auto-Submitted: no\r\n\r\nx", Fact),
        (HEAD + b"Auto-Submitted: auto-replied\r\n\r\nx", Skipped),
        (HEAD + b"X-Autoreply: yes\r\n\r\nx", Skipped),
        (HEAD + b"Return-Path: <>\r\n\r\nx", Skipped),
        (HEAD + b"Content-Type: multipart/report; boundary=b\r\n\r\n--b\r\n\r\nx\r\n--b--", Skipped),
        (b"From: MAILER-DAEMON@client.example\r\n\r\nx", Skipped),
        (HEAD + b"Authentication-Results: mx.example.com;\r\n dmarc=fail\r\n\r\nx", Skipped),
        (HEAD + b"\r\n> Only a quote.", Skipped),
        (HEAD + b"Content-Type: text/plain; charset=klingon\r\n\r\nx", Failed),
        (HEAD + b"Subject: " + b"a " * 3000 + b"\r\n\r\nx", Failed),
        (HEAD + b"Content-Type: message/rfc822\r\n\r\n" * 3000, Failed),
        (HEAD + b"Content-Type: text/html\r\n\r\n" + b"<div>" * 30_000, Failed),
        (HEAD + b"Content-Type: text/html\r\n\r\n<p a='>'" + b" b" * 2000 + b">x", Failed),
        (HEAD + b"Content-Type: text/html\r\n\r\n<img src='data:" + b"b" * 9000 + b"'>x", Fact),
        (HEAD + b"Content-Type: text/plain; charset=punycode\r\n\r\nx-", Failed),
    ],
    ids=range(15),
)
def test_mail_that_nobody_wrote_is_skipped_and_mail_past_a_limit_fails(raw, kind):
    assert type(item(raw)) is kind


def mixed(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=5), max_size=30).map("".join)


@given(mixed("\n", "> ", "-- ", "On 1:00 a wrote:", "Thanks", "Mira", "From:", "Sent:", "Subject:", ":"))
def test_no_word_is_made_up(text):
    assert set(own_words(text, SENDER).split()) <= set(text.replace("\0", "").split())


@given(mixed("<div>", "</div>", "<pre>", "<a href>", "<td>", "<table>", "<!--", "<p style>", "&#0;", "<frameset>"))
def test_any_html_is_read(html):
    assert "\0" not in text_of(html)


@given(
    mixed("\r\n", "Date: ", "From: ", "Content-Type: ", "multipart/mixed; boundary=b", "--b", "=?utf-8?q?", "<", "@")
)
def test_any_mail_is_one_record(rest):
    assert isinstance(item(HEAD + rest.encode()), Fact | Skipped | Failed)
    assert not is_from(b"From: x@other.example\r\n" + rest.encode(), ("client.example",))
