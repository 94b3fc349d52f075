"""`daybook checkpoint` and `rollback`: the working tree and the caller's own memory changes, together."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import click

from daybook.cli.output import json_option, print_json, print_table, say
from daybook.repository import checkpoints, git, restoring, snapshots
from daybook.repository.binding import Bound, bound
from daybook.repository.checkout import Checkout
from daybook.repository.checkpoints import Checkpoint, Mark
from daybook.repository.disk import printable
from daybook.repository.restoring import Plan

_LISTED_MAX = 50
_FILES_ONLY = "To restore the files alone, add --files-only."


@click.command()
@click.argument("label", required=False)
@click.option("--list", "listing", is_flag=True, help="List the checkpoints, the newest first.")
@click.option("--delete", is_flag=True, help="Delete the checkpoint LABEL.")
@json_option
def checkpoint(label: str | None, listing: bool, delete: bool, as_json: bool) -> None:
    """Snapshot the working tree, untracked files included, and mark the memory. The index and branch stay as they are.

    Example: daybook checkpoint before-refactor
    """
    if listing == (label is not None) or (listing and delete):
        raise click.UsageError("Give a LABEL, or --list alone")
    checkout = git.here()
    if label is None:
        rows = [_described(each) for each in checkpoints.every(checkout)]
        print_json(rows) if as_json else print_table(rows, ("label", "createdAt", "branch", "memoryMarked"))
    elif delete:
        checkpoints.delete(checkout, label)
        print_json({"deleted": label}) if as_json else say(f"Deleted the checkpoint {label}.")
    else:
        _make(checkout, label, as_json)


@click.command()
@click.argument("label")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--files-only", is_flag=True, help="Leave the memory as it is. This needs no server.")
@json_option
def rollback(label: str, dry_run: bool, files_only: bool, as_json: bool) -> None:
    """Checkpoint the present, restore the files to LABEL, and revert your own memory changes since then.

    The index, HEAD, ignored files and teammates' memories stay as they are.

    Example: daybook rollback before-refactor --dry-run
    """
    checkout = git.here()
    target, standing = checkpoints.find(checkout, label), checkpoints.standing(checkout)
    checkpoints.require_same_standing(checkout, target, standing)
    undo, server, memory, mark = checkpoints.label_before_rollback(checkout), None, None, None
    if not files_only:
        with _failing_as("Nothing was changed.", _FILES_ONLY):
            server = bound(checkout)
            memory = _revert(server, target, dry_run=True)
            mark = None if dry_run else _mark(server, undo)
    # Only after the calls, so that there is no wait between saving a file and overwriting it.
    with _failing_as():
        plan = restoring.plan(checkout, target.snapshot)
    if not dry_run:
        checkpoints.save(checkout, undo, standing, plan.present.snapshot, mark)
        undoing = f"To undo this, run `daybook rollback {undo}{' --files-only' * files_only}`."
        say(f"Saved the present as {undo}. {undoing}", err=as_json)
        with _failing_as("The files are only partly restored.", undoing):
            restoring.carry_out(checkout, plan)
    if not as_json:
        _print_files(plan, dry_run, has_moved=standing.head != target.standing.head)
    if server and not dry_run:
        with _failing_as("The files are restored, but the memory may not be.", "Run the command again."):
            memory = _revert(server, target, dry_run=False)
    if as_json:
        files = {"restored": list(plan.write), "removed": plan.remove, "left": plan.left}
        print_json({"dryRun": dry_run, "undo": None if dry_run else undo, "files": files, "memory": memory})
    else:
        _print_memory(memory, dry_run)


def _make(checkout: Checkout, label: str, as_json: bool) -> None:
    checkpoints.require_free(checkout, label)
    with _failing_as():
        taken = snapshots.take(checkout)
    mark, trouble = None, ""
    try:
        mark = _mark(bound(checkout), label)
    except click.ClickException as error:
        trouble = error.message
    made = checkpoints.save(checkout, label, checkpoints.standing(checkout), taken.snapshot, mark)
    if as_json:
        print_json(_described(made) | {"files": taken.files, "nested": taken.snapshot.nested})
    else:
        marked = ", and marked the memory" if mark else ""
        say(f"Saved {taken.files:,} file{'s' * (taken.files != 1)} as {label}{marked}.")
        _print_some([f"left out  {path} (a repository of its own)" for path in taken.snapshot.nested])
    if mark is None:
        say(f"The memory is not marked, so this checkpoint can roll back files only. {trouble}", err=True)


def _mark(server: Bound, label: str) -> Mark:
    return Mark(server.binding.url, server.call("POST", "/checkpoints", {**server.where, "label": label})["id"])


def _revert(server: Bound, target: Checkpoint, *, dry_run: bool) -> Any:
    if target.mark is None:
        raise click.ClickException(f"The memory was not marked when {target.label} was made.")
    if target.mark.server != server.binding.url:
        raise click.ClickException(f"The memory was marked on {target.mark.server}, not on {server.binding.url}.")
    return server.call("POST", f"/checkpoints/{quote(target.mark.id, safe='')}/rollback", {"dry_run": dry_run})


@contextmanager
def _failing_as(state: str = "", way_on: str = "") -> Iterator[None]:
    try:
        yield
    except click.ClickException as error:
        raise click.ClickException(f"{state} {error.message} {way_on}") from None
    except OSError as error:
        cause = f"Cannot use {error.filename2 or error.filename or 'the disk'}: {error.strerror}."
        raise click.ClickException(f"{state} {cause} {way_on or 'Put that right, and try again.'}") from None


def _described(made: Checkpoint) -> dict[str, object]:
    return {
        "label": made.label,
        "createdAt": made.created_at,
        "ref": checkpoints.REFS + made.label,
        "branch": made.standing.branch,
        "head": made.standing.head,
        "memoryMarked": made.mark is not None,
    }


def _print_files(plan: Plan, dry_run: bool, *, has_moved: bool) -> None:
    restored, removed = ("to restore", "to remove") if dry_run else ("restored", "removed")
    say(f"Files: {len(plan.write):,} {restored}, {len(plan.remove):,} {removed}.")
    _print_some([f"{restored}  {path}" for path in plan.write])
    _print_some([f"{removed}  {path}" for path in plan.remove])
    _print_some([f"left alone  {path} ({why})" for path, why in plan.left.items()])
    if has_moved:
        say("HEAD has moved since the checkpoint. Its commits stay, so git shows the rollback as uncommitted changes.")


def _print_memory(memory: Any, dry_run: bool) -> None:
    if memory is None:
        say("Memory: left as it is.")
        return
    counts = ", ".join(f"{does} {count:,}" for does, count in memory["counts"].items() if count)
    say(f"Memory{', if rolled back' * dry_run}: {counts or 'nothing to undo'}.")
    _print_some(
        [
            f"{item['does']}  {item['id']} in {item['scope']}" + (f" ({item['why']})" if item.get("why") else "")
            for item in memory["items"]
        ]
    )
    if memory.get("notice"):
        say(memory["notice"])


def _print_some(lines: list[str]) -> None:
    for line in lines[:_LISTED_MAX]:
        say(f"  {printable(line)}")
    if more := len(lines[_LISTED_MAX:]):
        say(f"  and {more:,} more, which --json lists")
