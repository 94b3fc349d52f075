"""`daybook import` and `daybook export`."""

import codecs
import sys
import tempfile
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from daybook.cli.lazy import importing
from daybook.cli.output import cell, json_option, plain, say
from daybook.cli.progress import progress_bar
from daybook.cli.saving import saving
from daybook.client import call

if TYPE_CHECKING:
    from connectors.pipeline import RecordReport, Totals

_FORMATS = {".md": "markdown", ".csv": "csv"}


@click.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--scope", metavar="SLUG", required=True)
@click.option("--format", metavar="NAME", help="Read it as this, and do not guess. A wrong name lists them.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--sync", is_flag=True, help="Also end the memories that PATH once had and no longer has.")
@click.option("--review", is_flag=True, help="Have everything wait for a lead.")
@click.option("--collection", metavar="NAME", help="Which source this is. Default: its git remote, or else its folder.")
@click.option("--day-first/--month-first", default=None, help="How to read a date such as 01/02/2024.")
@click.option("--encoding", default="utf-8-sig", metavar="NAME", help="Such as cp1252 or utf-16. Default: UTF-8.")
@click.option("--verbose", "-v", is_flag=True, help="List every record, and not only those that need a look.")
@json_option
def import_(path: Path, scope: str, sync: bool, verbose: bool, as_json: bool, **given: Any) -> None:
    """Bring in a file, or what Daybook recognises in a folder. Run it again after a change, or to go on after a break.

    Exits 1 if a record failed.

    Example: daybook import . --scope billing --dry-run
    """
    with importing():
        import msgspec

        from connectors import pipeline
        from connectors.files import finding
        from connectors.files.source import Options, checked_encoding
        from daybook.importing import Server, source_of
        from projections.transfer.shapes import Batch

    source, dry_run, count = source_of(path), given["dry_run"], 0
    records = finding.read(
        source.root, source.part, Options(given["format"], given["day_first"], checked_encoding(given["encoding"]))
    )
    to = Batch(scope, given["collection"] or source.collection, review=given["review"], dry_run=dry_run)
    with tempfile.TemporaryFile() as listed:
        with progress_bar(path.name or str(path)) as report:

            def tell(each: "RecordReport") -> None:
                nonlocal count
                report(count := count + 1, None)
                if verbose or each.reason or (each.fate != "unchanged" and (dry_run or each.kind == "removal")):
                    listed.write(msgspec.json.encode(each) + b"\n")

            totals = pipeline.run(records, Server(), pipeline.Job(to, source.covers, sync, source.holds), tell)
        listed.seek(0)
        if as_json:
            _print_json(msgspec.json.encode(msgspec.to_builtins(totals) | {"dryRun": dry_run}), listed)
        else:
            for line in listed:
                _print_record(msgspec.json.decode(line, type=pipeline.RecordReport))
            _print_totals(totals, dry_run)
    if totals.failed:
        raise click.ClickException(f"{totals.failed:,} of the records failed. Mend them as it says, and run it again.")


def _print_json(totals: bytes, listed: IO[bytes]) -> None:
    """A line at a time, since there may be millions."""
    out = sys.stdout.buffer
    out.write(totals[:-1] + b',"records":[\n')
    out.writelines(b"," * bool(number) + line for number, line in enumerate(listed))
    out.write(b"]}\n")
    out.flush()


def _print_record(each: "RecordReport") -> None:
    fate = "ended" if (each.kind, each.fate) == ("removal", "imported") else each.fate
    where = f"{each.file}:{each.line}" if each.line else each.file
    words = cell(each.words if len(each.words) <= 100 else f"{each.words[:99]}…")
    say(f"{where}: {'proposed' if each.proposal else fate}: {' | '.join(filter(None, (words, each.reason)))}")


def _print_totals(totals: "Totals", dry_run: bool) -> None:
    counts = [f"{getattr(totals, name):,} {name}" for name in ("imported", "unchanged", "skipped", "failed")]
    counts += [f"{count:,} {name}" for name in ("entities", "links", "removed") if (count := getattr(totals, name))]
    say(f"{'Dry run, so nothing has changed' if dry_run else 'Done'}: {', '.join(counts)}.")
    if totals.proposed:
        say(f"{totals.proposed:,} of those {'would ' * dry_run}wait for a lead, under Approvals in the console.")
    if totals.missing:
        say(f"The source no longer has {totals.missing:,} of its earlier facts. To end those, add --sync.")


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--scope", metavar="SLUG", required=True)
@click.option("--format", type=click.Choice(["jsonl", "markdown", "csv"]), help="Default: by FILE's ending, or jsonl.")
def export(file: Path | None, scope: str, format: str | None) -> None:
    """Write all that a scope holds to FILE, or to standard output. JSON Lines import back whole.

    Example: daybook export billing.jsonl --scope billing
    """
    asked = {"scope": scope, "format": format or _FORMATS.get(file.suffix.lower() if file else "", "jsonl")}
    if file and str(file) != "-":
        with saving(file) as sink:
            call("GET", "/export", asked, sink)
        say(f"Saved {file}.", err=True)
    else:
        # Only a terminal needs its control characters escaped.
        decode = codecs.getincrementaldecoder("utf-8")().decode
        on_a_screen = sys.stdout.isatty()
        call(
            "GET",
            "/export",
            asked,
            lambda chunk, _: click.echo(plain(decode(chunk)) if on_a_screen else chunk, nl=False),
        )
