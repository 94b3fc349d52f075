"""Checkpoints: commits under refs/daybook/, each with a snapshot as its tree and the rest in its message."""

import itertools
import json
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import click

from daybook.repository import git
from daybook.repository.checkout import Checkout
from daybook.repository.snapshots import Snapshot
from ledger import limits

REFS = "refs/daybook/checkpoints/"

_LABEL = re.compile(rf"(?![.-]|.*\.\.|.*\.$|.*\.lock$)[A-Za-z0-9._-]{{1,{limits.LABEL_MAX_CHARACTERS}}}")
_NAMED_MAX = 10
_AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Daybook"), ("EMAIL", "daybook@localhost"))
}
# Each with a file that is there while it lasts, and that tells one from the next.
_OPERATIONS = {
    "rebase-merge/orig-head": "rebase",
    "rebase-apply/orig-head": "rebase",
    "rebase-apply/applying": "am",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Mark(NamedTuple):
    """A point in the memory's history. `server` is only ever compared, and never called."""

    server: str
    id: str


class Standing(NamedTuple):
    """Where git stood. `worktree` is its git folder from the common one, which outlasts a move."""

    worktree: str
    branch: str | None
    head: str | None
    operation: str | None
    operand: str | None


class Checkpoint(NamedTuple):
    label: str
    created_at: str
    standing: Standing
    mark: Mark | None
    snapshot: Snapshot


def standing(checkout: Checkout) -> Standing:
    files = ((Path(checkout.git, name), command) for name, command in _OPERATIONS.items())
    operation = next(((command, file.read_text()) for file, command in files if file.exists()), (None, None))
    branch = git.asked(checkout, "branch", "--show-current") or None
    return Standing(os.path.relpath(checkout.git, checkout.common), branch, git.commit_of(checkout, "HEAD"), *operation)


def labels(checkout: Checkout) -> list[str]:
    """The newest first."""
    return git.git(checkout, "for-each-ref", "--sort=-committerdate", "--format=%(refname:lstrip=3)", REFS).split()


def require_free(checkout: Checkout, label: str) -> None:
    if not _LABEL.fullmatch(label):
        raise click.UsageError(
            f"A label is 1 to {limits.LABEL_MAX_CHARACTERS} letters, digits, dots, dashes and underscores. "
            "It cannot start with a dot or dash, end with a dot or .lock, or have two dots in a row"
        )
    if label in labels(checkout):
        raise click.ClickException(
            f"The checkpoint {label} exists. Choose another label, or run `daybook checkpoint --delete {label}`."
        )


def require_known(checkout: Checkout, label: str) -> None:
    if label not in (known := labels(checkout)):
        more = ", and more in `daybook checkpoint --list`" if known[_NAMED_MAX:] else ""
        choice = f"There are: {', '.join(known[:_NAMED_MAX])}{more}" if known else "Make one with `daybook checkpoint`"
        raise click.ClickException(f"There is no checkpoint {label}. {choice}.")


def label_before_rollback(checkout: Checkout) -> str:
    taken = set(labels(checkout))
    return next(label for number in itertools.count(1) if (label := f"before-rollback-{number}") not in taken)


def save(checkout: Checkout, label: str, at: Standing, snapshot: Snapshot, mark: Mark | None) -> Checkpoint:
    made = Checkpoint(label, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"), at, mark, snapshot)
    parent = ("-p", made.standing.head) if made.standing.head else ()
    message = f"Checkpoint {label}\n\n{json.dumps(_as_fields(made))}\n"
    commit = git.git(checkout, "commit-tree", "--no-gpg-sign", *parent, snapshot.tree, input=message, variables=_AUTHOR)
    git.git(checkout, "update-ref", REFS + label, commit, "")
    return made


def find(checkout: Checkout, label: str) -> Checkpoint:
    # Git takes it for a pattern.
    if found := [each for each in _read(checkout, REFS + label) if each.label == label]:
        return found[0]
    require_known(checkout, label)
    raise click.ClickException(f"{REFS}{label} was not made by Daybook. Run `daybook checkpoint --delete {label}`.")


def every(checkout: Checkout) -> list[Checkpoint]:
    return sorted(_read(checkout, REFS), key=lambda each: each.created_at, reverse=True)


def delete(checkout: Checkout, label: str) -> None:
    require_known(checkout, label)
    git.git(checkout, "update-ref", "--no-deref", "-d", REFS + label)


def require_same_standing(checkout: Checkout, checkpoint: Checkpoint, now: Standing) -> None:
    """Elsewhere, its files would pass for changes to work that they never belonged to."""
    then = checkpoint.standing
    if now.operation and (now.operation, now.operand) != (then.operation, then.operand):
        raise click.ClickException(
            f"`git {now.operation}` is in progress, and would go on with the wrong files. "
            f"Finish it, or run `git {now.operation} --abort`, and then roll back."
        )
    if then.worktree != now.worktree:
        name = "the main worktree" if then.worktree == "." else f"the worktree {Path(then.worktree).name}"
        way = f"in {name}. Roll back there"
    elif then.branch and then.branch != now.branch:
        way = f"on the branch {then.branch}. Run `git switch {then.branch}` first"
    elif not then.branch and (now.branch or not _leads_to(checkout, then.head, now.head)):
        way = f"on a detached head. Run `git switch --detach {then.head}` first"
    else:
        return
    raise click.ClickException(
        f"{checkpoint.label} was made {way}, or take files from it with "
        f"`git restore --source={REFS}{checkpoint.label} PATH`."
    )


def _leads_to(checkout: Checkout, earlier: str | None, later: str | None) -> bool:
    return git.asked(checkout, "merge-base", "--is-ancestor", "--end-of-options", str(earlier), str(later)) is not None


def _as_fields(made: Checkpoint) -> dict[str, object]:
    snapshot = {name: value for name, value in made.snapshot._asdict().items() if name != "tree"}
    mark = made.mark and made.mark._asdict()
    return {"created_at": made.created_at, "standing": made.standing._asdict(), "mark": mark, "snapshot": snapshot}


def _read(checkout: Checkout, pattern: str) -> list[Checkpoint]:
    """It passes over a ref that is not a checkpoint."""
    found = []
    for record in git.listed(checkout, "for-each-ref", "--format=%(refname:lstrip=3) %(tree) %(body)%00", pattern):
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            label, tree, body = record.lstrip("\n").split(" ", 2)
            fields = json.loads(body)
            at, mark = Standing(**fields["standing"]), fields["mark"] and Mark(**fields["mark"])
            found.append(Checkpoint(label, str(fields["created_at"]), at, mark, Snapshot(tree, **fields["snapshot"])))
    return found
