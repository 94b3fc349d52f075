"""The deciders and the policy against the model, with no database, so by the thousand."""

from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import Phase, given, settings

from ledger.access import (
    apps,
    bots,
    grants,
    links,
    members,
    oauth_clients,
    people,
    policy,
    resources,
    scopes,
    sessions,
    tokens,
    whereabouts,
)
from ledger.access import settings as account_settings
from ledger.access.settings import ChangeSettings, SetSwitch
from ledger.approvals import commands as approvals
from ledger.approvals import requests
from ledger.decision import Outcome
from ledger.erasure import scheduling
from ledger.erasure.memory import Erase
from ledger.events import OPERATOR, Actor, OAuthClientText
from ledger.memory import changes
from ledger.memory import commands as memories
from ledger.memory.facts import Fact
from ledger.memory.importing import ImportFact
from ledger.memory.remember import Remember
from ledger.refusals import Refusal
from tests.properties.arguments import SLUGS
from tests.properties.driver import Labels, directory_commands
from tests.properties.histories import KINDS, NOT_CALLS, histories
from tests.properties.model import PLACED
from tests.properties.model.world import APPS, BOT, CALLERS, HOUR, TOKEN_DAYS
from tests.support.pure import Pure
from tests.support.site import START

TOOL = OAuthClientText("tool", "Tool", (), ("none",))
_NEED_A_DATABASE = ("revert",)
COMMANDS = {
    "remember": Remember,
    "edit": Remember,
    "forget": memories.Forget,
    "forget_key": memories.Forget,
    "restore": memories.Restore,
    "erase": Erase,
    "erase_person": scheduling.ErasePerson,
    "erase_client": scheduling.EraseClient,
    "cancel_erasure": scheduling.CancelErasure,
    "approve": approvals.Approve,
    "reject": approvals.Reject,
    "erase_proposal": approvals.EraseProposal,
    "bring": lambda content, scope, source, review: ImportFact(scope, "docs", Fact(content, source), review),
    "request": requests.Request,
    "answer": requests.Answer,
    "withdraw": requests.Withdraw,
    "ask": approvals.AskRequester,
    "approve_import": approvals.ApproveImport,
    "move": scopes.ChangeScope,
    "link": scopes.ChangeScope,
    "add_admin": lambda **fields: members.SetOrganizationAdmin(is_admin=True, **fields),
    "remove_admin": lambda **fields: members.SetOrganizationAdmin(is_admin=False, **fields),
    "set_home": members.SetHomeTeam,
    "save_resource": resources.SaveResource,
    "remove_resource": resources.RemoveResource,
    "accept_grant": grants.AcceptGrant,
    "revoke_grants": grants.RevokeGrants,
    "set_switch": SetSwitch,
    "switch_client": apps.SwitchClient,
    "set_preferences": apps.SetPreferences,
    "change_bot": bots.ChangeBot,
    "create_scope": scopes.CreateScope,
    "change_scope": scopes.ChangeScope,
    "set_member": members.SetMember,
    "remove_member": lambda **fields: members.SetMember(role=None, **fields),
    "give_grant": grants.GiveGrant,
    "revoke_grant": grants.RevokeGrant,
    "add_person": people.AddPerson,
    "change_person": people.ChangePerson,
    "change_settings": ChangeSettings,
    "set_solo": ChangeSettings,
    "create_token": lambda **fields: tokens.IssueToken(b"hash", **fields),
    "revoke_token": tokens.RevokeToken,
    "set_personal": apps.SetPersonalAccess,
    "invite": lambda person: links.IssueLink(b"hash", person),
    "welcome": lambda person: links.IssueLink(b"hash", person),
    "change_address": links.ChangeAddress,
    "disconnect": apps.DisconnectApp,
    "add_client": oauth_clients.AddOAuthClient,
    "change_client": oauth_clients.ChangeOAuthClient,
    "add_bot": bots.AddBot,
    "bot_secret": lambda bot: bots.IssueBotSecret(b"hash", bot),
    "connect": lambda app, personal: oauth_clients.Connect(TOOL, None, app, personal, b"hash", b""),
}


def play(history, tally):
    pure = Pure(now=START - timedelta(seconds=HOUR // 2))
    for command in directory_commands():
        pure.when(command)
    actors = {who: pure.actor(*who, TOKEN_DAYS[who]) for who in CALLERS}
    labels = Labels()
    for step in history.steps:
        pure.now, fields = START + timedelta(seconds=step.seconds), labels.fields(step)
        tally[step.kind, step.status == "refused"] += 1
        tally.update(step.effects)
        if step.kind in NOT_CALLS or _is_refused_by_a_page(step):
            continue
        if step.kind == "revoke_token":
            fields["id"] = str(actors[fields["id"]].token)
        if step.kind == "reset":
            actors[step.who] = _reset(pure, actors[step.who].person)
            continue
        try:
            outcome = _call(pure, step.kind, actors[step.who], fields)
        except Refusal as refusal:
            assert step.status == "refused", (step, refusal)
            continue
        is_vague = step.status == "done" or step.kind == "withdraw"
        assert step.status != "refused" and (is_vague or outcome.status == step.status), (step, outcome)
        if outcome.proposal:
            assert labels.proposals.setdefault(step.label, outcome.proposal) == outcome.proposal
            labels.memories.setdefault(step.label, pure.state.proposals[outcome.proposal].memory)
        elif step.kind in ("create_token", "connect", "bot_secret"):
            actors[BOT if "bot" in fields else (step.who[0], fields["app"])] = pure.holder_of(outcome.subject)
        elif step.kind == "welcome":
            _open_link(pure, pure.context(OPERATOR).person(fields["person"]).id)
        elif step.kind in ("erase_person", "erase_client"):
            assert labels.erasures.setdefault(step.label, outcome.subject) == outcome.subject
        elif outcome.subject and step.kind in ("remember", "edit", "bring", "give_grant", "save_resource"):
            ids = {"give_grant": labels.grants, "save_resource": labels.resources}.get(step.kind, labels.memories)
            assert ids.setdefault(step.label or step.number, outcome.subject) == outcome.subject
    return pure, actors, labels


def _call(pure, kind, actor, fields):
    caller = pure.context(actor)
    caller.require_token()
    scope = whereabouts.touched(caller, fields.get("scope"), fields.get("repo")) if actor.install else None
    if kind in PLACED and scope and whereabouts.require_entry(caller, scope):
        pure.when(apps.EnterClient(scope.id), actor)
    if kind != "touch":
        return pure.when(COMMANDS[kind](**fields), actor).outcome
    if fields["scope"]:
        pure.context(actor).readable(fields["scope"])
    return Outcome("unchanged")


def _is_refused_by_a_page(step):
    """The pure core has no passwords or sessions, and would install an app that the model lacks."""
    is_own_address = step.kind == "change_address" and step.who == (step.arguments["person"], None)
    is_unknown_app = step.kind == "connect" and (step.who[0], step.arguments["app"]) not in APPS
    return step.status == "refused" and (step.kind == "reset" or is_own_address or is_unknown_app)


def _reset(pure, person):
    pure.when(links.IssueLink(b"hash", str(person)))
    _open_link(pure, person)
    return pure.actor(str(person))


def _open_link(pure, person):
    login = pure.state.directory.logins[person]
    browser = sessions.Browser(b"hash", "A browser")
    pure.when(sessions.RedeemLink(browser, login.version, login.links[-1].id, "hash"), Actor("sign_in", person))


def agrees(examples, favouring=(), toured=False, solo=None):
    tally = Counter()

    @settings(max_examples=examples, phases=[Phase.generate], report_multiple_bugs=False)
    @given(histories(60, accounts=1, toured=toured, favouring=favouring, solo=solo, without=_NEED_A_DATABASE))
    def check(history):
        [model], (pure, actors, labels) = history.models, play(history, tally)
        ids, live = labels.memories, pure.context(OPERATOR).grants()
        assert pure.state.directory.solo == bool(model.soloist)
        ends = {
            labels.grants[label]: START + timedelta(seconds=each.expiry) for label, each in model.live_grants().items()
        }
        assert {grant.id: grant.expires_at.replace(microsecond=0) for grant in live} == ends
        for label, memory in model.memories.items():
            head, text = pure.state.memories[ids[label]], pure.state.texts[ids[label]]
            assert (head.state, head.revision) == (memory.state, len(memory.texts))
            assert (text and text.content) == (None if memory.state == "erased" else memory.texts[-1].content)
            assert pure.state.directory.scopes[head.scope].slug == memory.scope.rpartition("/")[2]
        for who, actor in actors.items():
            _has_the_models_rights(model, who, pure.context(actor))

    check()
    return tally


def _has_the_models_rights(model, who, caller):
    def slugs(scopes):
        return sorted(each.rpartition("/")[2] if isinstance(each, str) else each.slug for each in scopes)

    for slug in SLUGS:
        found, [scope, *_] = caller.find_scope(slug), model.named(who, slug) or [slug]
        may = caller.actions(found) if found else set()
        assert ("read" in may, "audit" in may) == (model.reads(who, scope), model.audits(who, scope)), (who, slug)
        assert may & {"write", "propose"} == {model.writing(who, scope)} - {None}, (who, slug)
    place = whereabouts.place_of(caller, None)
    assert slugs(whereabouts.searchable(caller, place)) == slugs(model.searched(who))
    assert slugs(whereabouts.gathered(caller, place)) == slugs(set(model.gathered(who)))


def test_deciders_and_policy_agree_with_the_model():
    # Chance alone seldom gives some kinds both outcomes.
    tally = agrees(110) + agrees(10, toured=True) + agrees(25, solo="for a while") + agrees(10, solo="for good")
    counts = {
        (kind, no): tally[kind, no] for kind in set(KINDS) - {*NOT_CALLS, *_NEED_A_DATABASE} for no in (True, False)
    }
    assert {case: count for case, count in counts.items() if count <= 5} == {}
    assert min(tally["solo", "waived"], tally["solo", "refused"], tally["move", "closed"]) > 30
    assert (
        min(tally["move", "opened"], *(tally["solo ended", by] for by in ("welcome", "change_person", "set_solo"))) > 2
    )


@pytest.mark.parametrize(
    "favouring",
    [
        ("give_grant", "accept_grant", "set_switch", "wait", "remove_member", "edit"),
        ("touch", "switch_client", "set_preferences", "link", "request", "remove_member"),
        ("request", "ask", "answer", "approve", "bring", "erase"),
        ("bring", "bring", "bring", "approve_import", "erase", "edit"),
        ("erase_client", "touch", "switch_client", "set_preferences", "give_grant", "request", "approve", "erase"),
        ("move", "move", "give_grant", "set_switch", "request", "approve", "add_admin", "create_scope"),
    ],
    ids=["grants", "wall", "approvals", "imports", "erasure", "moves"],
)
@pytest.mark.slow
def test_they_agree_where_one_feature_is_used_a_lot(favouring):
    agrees(100, favouring)


@pytest.mark.parametrize(
    ("module", "name", "fault", "favouring"),
    [
        (policy, "grant_holds", lambda grant, now: grant.accepted, ("give_grant", "accept_grant", "wait")),
        (policy, "grant_holds", lambda grant, now: now < grant.expires_at, ("give_grant",)),
        (
            account_settings,
            "with_grants_cut",
            lambda context, emits: emits,
            ("give_grant", "accept_grant", "set_switch", "wait"),
        ),
        (policy, "works_at", lambda *arguments: True, ("touch", "remove_member")),
        (requests, "is_wider", lambda directory, target, source: target != source, ("request",)),
        (changes, "may_amend", lambda *arguments: True, ("give_grant", "accept_grant", "edit", "forget")),
        (changes, "flags_of", lambda text: (), ()),
        (policy, "is_gone", lambda directory, scope: False, ("erase_client",)),
        (members, "require_other_hand", lambda caller, scope: None, ("set_member",)),
        (scopes, "with_grants_cut", lambda context, emits: emits, ("give_grant", "set_switch", "move")),
        (approvals, "is_wider", lambda *arguments: True, ("remember", "request", "request", "move", "approve")),
    ],
    ids=[
        "no expiry",
        "no acceptance",
        "no cut",
        "annex after leaving",
        "promotion over the wall",
        "grant amends",
        "no screening",
        "no hiding",
        "own hand",
        "no cut after a move",
        "promotion after a move",
    ],
)
@pytest.mark.slow
def test_a_planted_fault_in_the_rules_is_caught(monkeypatch, module, name, fault, favouring):
    monkeypatch.setattr(module, name, fault)
    with pytest.raises(AssertionError):
        agrees(200, favouring)


@pytest.mark.parametrize(
    ("module", "name", "fault"),
    [
        (tokens, "ending_solo", lambda context, person: []),
        (people, "ending_solo", lambda context, person: []),
        (members, "_is_alone_at", lambda caller, scope: caller.directory.solo),
    ],
    ids=["outlasts a sign-in", "outlasts enabling", "opens another's client"],
)
@pytest.mark.slow
def test_a_planted_fault_in_solo_mode_is_caught(monkeypatch, module, name, fault):
    monkeypatch.setattr(module, name, fault)
    with pytest.raises(AssertionError):
        agrees(200, solo="for a while")
