"""One mail as a fact: who wrote, when, on what subject, and their own words."""

import codecs
import hashlib
import re
from collections.abc import Sequence
from datetime import UTC
from email import message_from_bytes
from email.headerregistry import Address
from email.message import EmailMessage, MIMEPart
from email.policy import EmailPolicy
from itertools import count
from typing import Any

from connectors.records import Failed, Record, Skipped
from connectors.sources.mail.html_text import is_too_tangled, text_of
from connectors.sources.mail.own_words import own_words
from ledger import limits
from ledger.connections.sources import ascii_domain
from ledger.memory.facts import Fact

HEADER_MAX_BYTES = 4 * 1024
# Mail programs send the wider character set under the name of the narrower.
_WIDER = {
    "us-ascii": "utf-8",
    "iso-8859-1": "cp1252",
    "gb2312": "gb18030",
    "ks_c_5601-1987": "cp949",
    "shift_jis": "cp932",
}
_AGAIN = "Ask its sender for it again, as plain text."


class _Unreadable(Exception):
    pass


class _Bounded(EmailPolicy):
    """The time that a header takes to parse grows faster than its length, and each use would parse it again."""

    parsed: dict[tuple[str, str], Any] | None = None

    def header_fetch_parse(self, name: str, value: str) -> Any:
        if len(value) > HEADER_MAX_BYTES:
            raise _Unreadable(f"One of its headers is over {HEADER_MAX_BYTES:,} bytes.")
        assert self.parsed is not None
        if (name, value) not in self.parsed:
            self.parsed[name, value] = super().header_fetch_parse(name, value)
        return self.parsed[name, value]


def is_from(header: bytes, domains: Sequence[str]) -> bool:
    try:
        domain = ascii_domain(_mended(_sender(_parsed(header)).domain))
    except Exception:
        return False
    return len(header) < HEADER_MAX_BYTES and any(f".{domain}".endswith(f".{each}") for each in domains)


def record_of(raw: bytes, folder: str, uid: int) -> Record:
    """`raw` may be only the start of the mail, since the text comes before the attachments."""
    try:
        return _record(_parsed(raw), len(raw) >= limits.MAIL_MAX_BYTES, folder, uid)
    except _Unreadable as error:
        return Record(folder, uid, Failed(f"{error} {_AGAIN}"))
    # On a malformed header, the email package raises errors of many kinds.
    except Exception:
        return Record(folder, uid, Failed(f"It is not well-formed mail. {_AGAIN}"))


def _record(mail: EmailMessage, is_cut: bool, folder: str, uid: int) -> Record:
    if reason := _why_skipped(mail):
        return Record(folder, uid, Skipped(reason))
    sender, leaves = _sender(mail), [each for each in mail.walk() if not each.is_multipart()]
    body = mail.get_body(("plain", "html"))
    if is_cut and (body is None or body is leaves[-1]):
        raise _Unreadable(f"Its text does not end within its first {limits.MAIL_MAX_BYTES >> 20} MiB.")
    # Some programs send an empty plain part beside the HTML, and some split the text around a picture.
    text = "\n".join(map(_text, _continued(mail, body))) if body else ""
    if not text.strip() and (html := mail.get_body(("html",))):
        text = _text(html)
    name, address = " ".join(_mended(sender.display_name).split()), _mended(sender.addr_spec).lower()
    if not (words := own_words(text, f"{name} {address}")):
        return Record(folder, uid, Skipped("It has no words of its sender's, only quotes, a signature or attachments."))
    sent, subject = mail["Date"] and mail["Date"].datetime, " ".join(mail.get("Subject", "").split())
    content = f"{name} <{address}> wrote" if name else f"{address} wrote"
    content += (f" on {sent.date()}" if sent else "") + (f", under the subject “{subject}”" if subject else "")
    content += f":\n{words}"
    id = "".join(_raw(mail, "message-id").split()) or hashlib.sha256(content.encode()).hexdigest()[:24]
    since = sent.replace(tzinfo=sent.tzinfo or UTC).isoformat() if sent else None
    notes = {
        "Its attachments were left out.": any(map(_is_attachment, mail.walk())),
        "Quoted mail or a signature was left out.": words.split() != text.split(),
        "Some characters were not valid in its character set, and were replaced.": "\ufffd" in content,
    }
    # With the address in its id, nobody revises another's mail by reusing its Message-ID. And the folder is not its
    # `file`, or filing a mail would count as a change, and bring it back after it was rejected.
    fact = Fact(content, f"{id} {address}", valid_from=since)
    return Record(address.rpartition("@")[2], uid, fact, " ".join(filter(notes.get, notes)) or None)


def _parsed(raw: bytes) -> EmailMessage:
    parts = count()

    def new_part(policy: Any) -> EmailMessage:
        if next(parts) > limits.MAIL_PARTS_MAX:
            raise _Unreadable(f"It has over {limits.MAIL_PARTS_MAX} parts.")
        return EmailMessage(policy)

    return message_from_bytes(raw, new_part, policy=_Bounded(parsed={}))  # type: ignore[arg-type, call-overload]


def _sender(mail: EmailMessage) -> Address:
    [header] = mail.get_all("From", [])
    addresses: tuple[Address, ...] = header.addresses
    [sender] = addresses
    # Of `a@one.example <b@two.example>`, the parser gives the first, while mail programs show it as a name.
    if (angled := re.findall("<([^<>]*@[^<>]*)>", _raw(mail, "from"))) and angled[-1].strip() != sender.addr_spec:
        raise ValueError
    return sender


def _why_skipped(mail: EmailMessage) -> str | None:
    is_daemon = _sender(mail).username.lower() == "mailer-daemon" or _raw(mail, "return-path").strip() == "<>"
    if is_daemon or mail.get_content_type() == "multipart/report":
        return "It is a bounce or a receipt."
    is_reply = "X-Autoreply" in mail or "X-Autorespond" in mail or "auto_reply" in _raw(mail, "precedence").lower()
    if is_reply or not re.match(r"(?i)\s*(no\b|$)", _raw(mail, "auto-submitted")):
        return "It is an automatic reply or notice."
    if re.search(r"(?i)(^|;)\s*dmarc=fail\b", _raw(mail, "authentication-results")):
        return "The mail server found its sender's address to be forged."
    return None


def _continued(mail: EmailMessage, body: MIMEPart) -> list[MIMEPart]:
    for each in mail.walk():
        if each.get_content_type() == "multipart/mixed" and body in (parts := list(each.iter_parts())):
            kind = body.get_content_type()
            return [p for p in parts if p is body or (p.get_content_type() == kind and not _is_attachment(p))]
    return [body]


def _is_attachment(part: MIMEPart) -> bool:
    is_words = part.get_content_maintype() == "multipart" or part.get_content_type() in ("text/plain", "text/html")
    return not is_words or part.is_attachment() or bool(part.get_filename())


def _text(part: MIMEPart) -> str:
    charset, payload = part.get_content_charset("utf-8"), part.get_payload(decode=True)
    assert isinstance(payload, bytes)
    try:
        # It is one of Python's codecs, and takes minutes over a long text.
        if codecs.lookup(charset := _WIDER.get(charset, charset)).name == "punycode":
            raise LookupError
        text = payload.decode(charset, "replace").replace("\r\n", "\n")
    except LookupError:
        raise _Unreadable("Its character set is unknown.") from None
    if part.get_content_subtype() == "html":
        if is_too_tangled(text):
            raise _Unreadable(f"Its HTML has over {limits.MAIL_TAGS_MAX:,} tags, or a tag with hundreds of attributes.")
        return text_of(text)
    if str(part.get_param("format")).lower() != "flowed":
        return text
    # RFC 3676: a line that ends in a space goes on in the next.
    joint = "" if str(part.get_param("delsp")).lower() == "yes" else " "
    return re.sub(r"(?m)^(?!>|-- $)(.*) \n(?!>|-- $|$)", rf"\1{joint}", text)


def _raw(mail: EmailMessage, name: str) -> str:
    """The first such header, unparsed."""
    return next((value for each, value in mail.raw_items() if each.lower() == name), "")


def _mended(text: str) -> str:
    """In an address, the parser leaves UTF-8 as bytes."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
