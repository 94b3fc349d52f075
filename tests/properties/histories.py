"""Histories for Hypothesis to generate: raw bytes, turned into steps that the model says what to expect of."""

import itertools
import pickle
import random
from typing import NamedTuple

from hypothesis import assume
from hypothesis import strategies as st

from tests.properties.arguments import anchored_in, arguments_for
from tests.properties.model import Model
from tests.properties.model.world import APPS, BOT, CALLERS, HOUR

_WEIGHTS = {
    "remember": 48, "edit": 10, "forget": 6, "forget_key": 2, "restore": 3, "erase": 6, "touch": 3, "bring": 3,
    "request": 9, "answer": 2, "withdraw": 1, "approve": 12, "approve_import": 2, "ask": 2, "reject": 2,
    "erase_proposal": 1, "create_scope": 1, "change_scope": 2, "link": 1, "set_member": 3, "remove_member": 2,
    "add_admin": 1, "remove_admin": 1, "set_home": 1, "save_resource": 3, "remove_resource": 1, "give_grant": 6,
    "accept_grant": 5, "revoke_grant": 1, "revoke_grants": 1, "set_switch": 3, "add_person": 1, "change_person": 1,
    "create_token": 2, "revoke_token": 1, "set_personal": 3, "change_settings": 2, "switch_client": 3,
    "set_preferences": 2, "invite": 1, "change_address": 1, "reset": 1, "connect": 3, "disconnect": 1,
    "add_client": 1, "change_client": 1, "add_bot": 1, "change_bot": 1, "bot_secret": 1, "wait": 3, "work": 6,
    "glance": 7, "erase_person": 1, "erase_client": 1, "cancel_erasure": 3, "move": 3, "revert": 4, "set_solo": 1,
    "welcome": 1,
}  # fmt: skip
KINDS = [kind for kind, weight in _WEIGHTS.items() for _ in range(weight)]
NOT_CALLS = ("wait", "work", "glance")
# What a tour does first, when a call has nothing to act on.
_NEEDS = {
    **dict.fromkeys(("answer", "withdraw", "approve", "ask", "reject"), ("request",)),
    **dict.fromkeys(("accept_grant", "revoke_grant"), ("give_grant",)),
    **dict.fromkeys(("edit", "forget", "restore", "erase"), ("remember",)),
    "erase_proposal": ("request",),
    **dict.fromkeys(("reset", "disconnect"), ("create_token",)),
    "forget_key": ("remember",) * 3,
    "approve_import": ("bring",) * 2,
    "remove_resource": ("save_resource",),
    "revert": ("remember",) * 3,
    "welcome": ("add_person",),
}
_SHUTTING_OUT = ("reset", "disconnect", "change_client", "change_bot", "revoke_token", "change_person")
_COMMON, _STOCK, _CALLERS_KEPT = ("wiki", "wiki", "corp", "global"), 2, 6


class Step(NamedTuple):
    """`entered` is the place by which it started an app working for a client. `effects` are for a tally.

    A revert's `label` is all that it concerned, each with what it did.
    """

    number: int
    seconds: int
    account: int
    kind: str
    who: tuple
    arguments: dict
    by_mcp: bool
    status: str
    label: int | tuple | None
    entered: str | None
    effects: list


class History(NamedTuple):
    steps: list[Step]
    models: list[Model]

    def __repr__(self):
        return f"<a history of {len(self.steps)} steps>"


@st.composite
def histories(draw, length, accounts=2, toured=False, favouring=(), ending=(), solo=None, without=()):
    """The kinds in `favouring` make up about half of the steps. Those in `ending` follow, in that order.

    With `solo`, the first account spends a stretch in solo mode: "for a while" in the middle, or "for good" at the end.

    A history is one draw, and shrinks by losing steps from its end. Given a draw for each step, Hypothesis would spend
    most examples on near copies of one.
    """
    raw = draw(st.binary(min_size=12, max_size=12))
    length = min(length, int.from_bytes(raw[:4]))
    assume(length)
    kinds = KINDS + list(favouring) * (len(KINDS) // max(1, len(favouring)))
    return plan(raw[4:], length, accounts, toured, [each for each in kinds if each not in without], ending, solo)


def plan(seed, length, accounts, toured, kinds, ending, solo):
    history, pick = History([], [Model() for _ in range(accounts)]), _picker(seed)
    if toured:
        _tour(history, pick, kinds)
    for at in range(length):
        if solo == "for a while" and at == length // 2:
            _end_solo(history, pick, _go_solo(history, pick, kinds))
        account = pick([0, 0, accounts - 1])
        if not (pick([True, False, False]) and _restock(history, account, pick)):
            _aim(history, account, pick(kinds), pick([True] * 5 + [False]), pick, pick([True, True, False]))
    if solo == "for good":
        _go_solo(history, pick, kinds)
    for kind in ending:
        _aim(history, 0, kind, True, pick, tries=100)
    # Each app makes a last call, so that one whose default place is at a client has entered it before it is read from.
    for account in range(accounts):
        _restock(history, account, pick)
        for who in (*APPS, BOT):
            _advance(history)
            _take(history, account, "touch", who, {"scope": None, "repo": None}, True)
    return history


def _aim(history, account, kind, allowed, pick, by_mcp=False, tries=12, callers=CALLERS):
    """A step is drawn a few times until it has the outcome aimed at, or else nearly all would be refused.

    `allowed` is True, False, or "waived" for a step that only solo mode lets through as it is.
    """
    model = _advance(history, pick([HOUR, 9 * HOUR, 25 * HOUR]) if kind == "wait" else 0)[account]
    before = pickle.dumps(model)
    for _ in range(tries):
        who, arguments = pick(callers), arguments_for(kind, model, pick)
        outcome = _waived if allowed == "waived" else _allowed
        if is_hit := kind in NOT_CALLS or outcome(before, kind, who, arguments) == allowed:
            break
    if is_hit or kind not in _SHUTTING_OUT:
        _take(history, account, kind, who, arguments, by_mcp)
    return is_hit


def _restock(history, account, pick):
    """Where there is nothing that several callers read, nothing can be seen to be withdrawn from one of them."""
    model = history.models[account]
    stock = [each for each in model.live().values() if each.scope in _COMMON and each.is_current(model.now)]
    writers = [
        (who, scope)
        for who in (CALLERS if sum(bool(each.texts[-1].paths) for each in stock) < _STOCK else ())
        for scope in _COMMON
        if model.signed_in(who) and model.writing(who, scope) == "write"
    ]
    if writers:
        (who, scope), model = pick(writers), _advance(history)[account]
        _take(history, account, "remember", who, anchored_in(scope, model, pick), pick([True, False]))
    return bool(writers)


def _tour(history, pick, kinds):
    """Chance alone could leave a rare kind of call untried, so this tries each both ways."""
    for kind in ("remember", "request"):
        _aim(history, 0, kind, True, pick, by_mcp=True, tries=100, callers=APPS)
    # An erasure is asked for while someone is still no place's last lead, and nobody is shut out too early.
    middle = [each for each in dict.fromkeys(kinds) if each not in (*NOT_CALLS, *_SHUTTING_OUT, "erase_person")]
    for allowed in (True, False):
        for kind in ("erase_person", *middle, *_SHUTTING_OUT):
            for _ in range(12):
                if _aim(history, 0, kind, allowed, pick, tries=100):
                    break
                for needed in _NEEDS.get(kind, ()):
                    _aim(history, 0, needed, True, pick, tries=100)


def _go_solo(history, pick, kinds):
    """One person becomes an admin, disables the others, and works alone. Gives the steps that would undo that."""
    model = history.models[0]
    present = [(name, None) for name in ("ana", "ben", "cy") if model.signed_in((name, None))]
    admin = next((who for who in CALLERS if model.signed_in(who) and model.is_a(who, "admin")), None)
    if not (admin and present):
        return []
    apps = [who for who in (*APPS, BOT) if model.signed_in(who)]
    me = pick([who for who in present if any(model.answers_for(who, app[0]) for app in apps)] or present)
    others = [name for name in model.roles if name not in (me[0], *model.sponsors, *model.disabled)]
    undoing = [(me, {"person": name, "role": model.roles[name], "enabled": True}) for name in (*others, me[0])]
    _do(history, "change_person", admin, person=me[0], role="admin", enabled=True)
    for _, arguments in undoing[:-1]:
        _do(history, "change_person", me, **arguments | {"enabled": False})
    _do(history, "set_solo", me, solo=True)
    callers = [who for who in CALLERS if model.signed_in(who)]
    for kind in ("remember", pick(["edit", "forget", "bring"]), pick(["set_member", "create_scope", "link"])):
        _aim(history, 0, kind, "waived", pick, pick([True, False]), 60, callers)
        _aim(history, 0, pick([*kinds, *["set_member"] * 50]), pick([True, False]), pick, callers=callers)
    return undoing


def _end_solo(history, pick, undoing):
    """In one of three ways. The person's apps write before everyone is back, since that would end it too."""
    if not undoing:
        return
    (me, first), model = undoing[0], history.models[0]
    match pick(["welcome", "change_person", "set_solo"]):
        case "welcome":
            _do(history, "add_person", me, name="flo")
            _do(history, "welcome", me, person="flo")
        case "change_person":
            _do(history, "change_person", me, **first)
        case "set_solo":
            _do(history, "set_solo", me, solo=False)
    for who in [each for each in (*APPS, BOT) if model.signed_in(each)]:
        _do(history, "remember", who, **anchored_in("plan" if model.writing(who, "plan") else "global", model, pick))
    for _, arguments in undoing:
        _do(history, "change_person", me, **arguments)


def _do(history, kind, who, **arguments):
    _advance(history)
    _take(history, 0, kind, who, arguments, False)


def _advance(history, wait_seconds=0):
    for model in history.models:
        model.now, model.step = model.now + wait_seconds + 1, len(history.steps) + 1
    return history.models


def _take(history, account, kind, who, arguments, by_mcp):
    model = history.models[account]
    before = pickle.dumps(model) if model.soloist or kind == "move" else None
    status, label = ("done", None) if kind in NOT_CALLS else model.apply(kind, who, arguments)
    entered = None if kind in NOT_CALLS else model.entered
    step = Step(model.step, model.now, account, kind, who, arguments, by_mcp, status, label, entered, [])
    history.steps.append(step._replace(effects=[] if kind in NOT_CALLS else list(_effects(step, before, model))))


def _effects(step, pickled, model):
    before = pickled and pickle.loads(pickled)
    if step.kind in ("move", "revert", "set_solo"):
        yield step.kind, step.status
    if step.kind == "revert":
        yield from (("revert", does) for _, does in step.label or ())
    if step.kind == "move":
        for who, slug in itertools.product(CALLERS, model.scopes):
            if (reads := model.reads(who, slug)) != before.reads(who, slug):
                yield "move", "opened" if reads else "closed"
    if before and before.soloist:
        yield "solo", _waived(pickled, step.kind, step.who, step.arguments) or step.status
        if not model.soloist:
            yield "solo ended", step.kind


def _picker(seed):
    dice = random.Random(seed)
    return lambda options: dice.choice(list(options))


def _allowed(pickled, kind, who, arguments):
    """None for a step that finds nothing, or that leaves too few callers for the rest of the history to say much."""
    model = pickle.loads(pickled)
    readers = _readers(model) if kind in _SHUTTING_OUT else None
    status, label = model.apply(kind, who, arguments)
    is_idle = label == () or (kind == "move" and status == "done" and model.scopes == pickle.loads(pickled).scopes)
    is_emptying = readers and any(now < before for now, before in zip(_readers(model), readers, strict=True))
    return None if status == "missing" or is_idle or is_emptying else status != "refused"


def _waived(pickled, kind, who, arguments):
    solo, team = pickle.loads(pickled), pickle.loads(pickled)
    team.soloist = None
    return "waived" if solo.apply(kind, who, arguments)[0] != team.apply(kind, who, arguments)[0] else None


def _readers(model):
    """How many callers are signed in, and how many admins and auditors, each up to what a history should keep."""
    present = [who for who in CALLERS if model.signed_in(who)]
    return min(len(present), _CALLERS_KEPT), *(
        any(model.is_a(who, role) for who in present) for role in ("admin", "auditor")
    )
