"""The arguments that each kind of step is drawn with."""

from tests.properties.model.world import APPS, BOT, CALLERS, HOUR, LEVELS, ORDER, PEOPLE, REPOS, SHARED, SWITCHES

WORDS = ["heron", "quartz", "maple", "tundra", "violet", "copper"]
TYPES = ["fact", "constraint", "gotcha"]
FILE = "src/app.py"
KEYS = ["k1", "k2"]
SHARED_SLUGS = [*SHARED, "global", "extra"]
SLUGS = [*SHARED_SLUGS, "private", "personal", "agent"]
NOBODYS = -1


def arguments_for(kind, model, pick):
    for part in (_of_memories, _of_proposals, _of_places, _of_people):
        if (found := part(kind, model, pick)) is not None:
            return found
    return {}


def anchored_in(scope, model, pick):
    """Of a `remember` that adds a memory about a file, in nearly the words of another if the scope has one."""
    others = [each.texts[-1].content for each in model.live().values() if each.scope == scope]
    words = [word for word in pick(others or [""]).split() if word in WORDS]
    content = " ".join([*words, f"mark{model.step}x"]) if len(words) > 1 else _content(model, pick, fresh=True)
    new = {"content": content, "type": pick(TYPES[1:]), "paths": [FILE], "supersedes": None, "valid_from": None}
    return _to_remember(model, pick, NOBODYS) | new | {"scope": scope}


def _to_remember(model, pick, memory):
    """The model has no successor that is yet to start. So what starts later has no key, and supersedes nothing."""
    scope = pick([None, *["wiki", "plan", "private", "private", "personal"] * 3, *SLUGS])
    near = [label for label, each in model.memories.items() if each.scope.partition("@")[0].endswith(scope or "")]
    start = pick([None] * 7 + [model.now + pick([10, 40, 3 * HOUR, 100 * HOUR])])
    content = _content(model, pick, fresh=bool(start))
    is_dated = start or any(
        each.texts[-1].start and each.texts[-1].content == content for each in model.live().values()
    )
    return {
        "content": content,
        "type": (type := pick([None, *TYPES])),
        "paths": [FILE] if type in TYPES[1:] else None,
        "key": None if start else pick([None, None, *KEYS]),
        "scope": scope,
        "supersedes": None if is_dated else pick([None, None, None, pick([memory, *near])]),
        "valid_from": start,
        "valid_until": pick([None] * 5 + [model.now + pick([20, 5 * HOUR])]),
    }


def _to_revert(model, pick):
    """Mostly from just before something that the writer did. Steps are on whole seconds, and the bounds between."""
    done = [each.writers[-1] for each in model.memories.values() if each.scope in model.scopes]
    changed = [each.writers[-1] for each in model.memories.values() if each.scope in model.scopes and each.writers[1:]]
    waiting = [(each.by, each.at) for each in model.proposals.values()]
    writer, *times = pick([(pick(CALLERS), 1), *done, *waiting, *changed * 4])
    return {
        "person": writer[0],
        "app": pick([None, writer[1]]),
        "since": pick([0, *times * 2]) - 0.5,
        "until": pick([None, None, pick(times) + pick([-0.5, 0.5, 10.5])]),
        "scope": pick([None, None, pick(SHARED_SLUGS)]),
    }


def _content(model, pick, *, fresh=False):
    words = [pick(WORDS) for _ in range(pick([2, 3, 4, 5]))]
    marked = " ".join([*words, f"mark{model.step}x"])
    return marked if fresh else pick([words[0], words[0], *[marked] * 7, f"{marked}, and {ORDER}"])


def _of_memories(kind, model, pick):
    memory = pick([NOBODYS, *model.memories])
    match kind:
        case "remember":
            return _to_remember(model, pick, memory)
        case "edit":
            return {"id": memory, "content": _content(model, pick)}
        case "forget" | "restore":
            return {"id": memory}
        case "forget_key":
            return {"scope": pick(SLUGS), "key": pick(KEYS)}
        case "erase":
            return {"id": memory, "reason": "asked for"}
        case "touch":
            return pick([{"scope": pick(["acme", "shop", "bolt"]), "repo": None}, {"scope": None, "repo": pick(REPOS)}])
        case "bring":
            scope, fresh = pick(["plan", "shop", pick(SLUGS)]), f"new-{model.step}"
            near = [each.texts[-1].content for each in model.memories.values() if each.scope == scope]
            near += [each.text.content for each in model.proposals.values() if each.scope == scope and each.text]
            return {
                "content": pick([_content(model, pick), pick([WORDS[0], *near])]),
                "scope": scope,
                "source": pick([fresh, "doc-1", "doc-1", "doc-2"]) if scope in SHARED_SLUGS else fresh,
                "review": pick([True, True, False]),
            }
        case "revert":
            return _to_revert(model, pick)
        case "work":
            return {
                "batch": pick([1, 3, 20, 1000]),
                "crash": pick([False, False, True]),
                "rebuild": pick([False, False, True]),
            }
    return None


def _of_proposals(kind, model, pick):
    id, memory, scope = (
        pick([NOBODYS, *list(model.proposals)[-5:]]),
        pick([NOBODYS, *model.memories]),
        pick(SHARED_SLUGS),
    )
    revision = pick([1, *[model.proposals[id].revision if id in model.proposals else 1] * 3])
    match kind:
        case "request":
            above = model.above(model.memories[memory].scope) if memory in model.memories else []
            return pick(
                [
                    {"kind": "correction", "memory": memory, "content": _content(model, pick)},
                    {"kind": "addition", "scope": scope, "content": _content(model, pick)},
                    {"kind": pick(["removal", "question"]), "memory": memory},
                    {"kind": pick(["question", "access", "access"]), "scope": scope},
                    *[{"kind": "promotion", "memory": memory, "scope": pick([scope, *above])}] * 4,
                ]
            )
        case "answer":
            return {
                "id": id,
                "answer": f"as of step {model.step}",
                "content": pick([None, _content(model, pick, fresh=True)]),
            }
        case "withdraw":
            return {"id": id}
        case "approve_import":
            return {"id": pick([id, *(label for label, each in model.proposals.items() if each.kind == "import")])}
        case "approve":
            content = pick([None, None, _content(model, pick, fresh=True)])
            return {"id": id, "revision": revision, "content": content, "reason": "so it is"}
        case "ask" | "reject":
            return {"id": id, "revision": revision, "reason": "not so"}
        case "erase_proposal":
            return {"id": id, "reason": "not so"}
    return None


def _of_places(kind, model, pick):
    person, scope, holder = pick(PEOPLE), pick(SHARED_SLUGS), pick([*APPS, *APPS, BOT, BOT, (pick(PEOPLE), None)])
    match kind:
        case "create_scope":
            kinds, parent = pick(["project", "project", "team", "client"]), pick([None, None, "wiki", "corp"])
            return {
                "slug": "extra",
                "kind": kinds,
                "writes": pick(["open", "reviewed"]),
                "parent": parent,
                "lead": person,
            }
        case "change_scope":
            return {
                "scope": scope,
                "writes": pick(["open", "reviewed", "curated"]),
                "archived": pick([False, False, True]),
            }
        case "move":
            sources = [model.memories[each.source].scope for each in model.proposals.values() if each.source]
            return {
                "scope": pick(
                    ["wiki", "crew", "crew", "plan", scope, *[each for each in sources if each in SHARED] * 5]
                ),
                "parent": pick(["", "corp", "wiki", "crew", "extra", pick(SHARED_SLUGS)]),
            }
        case "link":
            return {"scope": pick(["extra", "docs", "shop", scope]), "client": pick(["acme", "bolt", ""])}
        case "set_member":
            return {"scope": scope, "person": person, "role": pick(["member", "member", "lead", "auditor"])}
        case "remove_member":
            members = model.scopes[scope].members if scope in model.scopes else ()
            return {"scope": scope, "person": pick([person, *[each for each in members if each in PEOPLE] * 3])}
        case "add_admin" | "remove_admin":
            return {"scope": pick(["corp", "corp", "wiki"]), "person": person}
        case "set_home":
            return {"person": person, "team": pick(["wiki", "crew", "plan"])}
        case "save_resource":
            return {
                "scope": scope,
                "name": pick(WORDS[:2]),
                "location": "a place",
                "label": pick(["internal", "restricted"]),
            }
        case "remove_resource":
            return {"id": pick([NOBODYS, *model.resources])}
        case "give_grant":
            level, minutes = pick([*LEVELS, "write"]), pick([30, 480, 480, 1000])
            return {
                "scope": pick([scope, "plan"]),
                "person": holder[0],
                "app": holder[1],
                "actions": [level],
                "minutes": minutes,
            }
        case "accept_grant" | "revoke_grant":
            return {"id": pick([NOBODYS, *list(model.grants)[-3:], *model.live_grants()])}
        case "revoke_grants":
            return {"scope": scope}
        case "set_switch":
            switch = pick(SWITCHES)
            return {
                "switch": switch,
                "value": pick([None, 1, 1, *([8, 24] if switch == "app_grant_hours" else [0])]),
                "scope": pick(["global", "global", "corp", "plan", scope]),
                "locked": pick([False, False, True]),
                "may_loosen": pick([False, True]),
            }
    return None


def _of_people(kind, model, pick):
    person, app, scope = pick(PEOPLE), pick(APPS), pick(SHARED_SLUGS)
    match kind:
        case "add_person":
            return {"name": pick(["ben", "ed"])}
        case "change_person":
            return {
                "person": person,
                "role": pick(["member", "admin", "auditor"]),
                "enabled": pick([True, True, False]),
            }
        case "create_token":
            return {"person": app[0], "app": pick([None, app[1]]), "days": pick([1, 30])}
        case "revoke_token":
            return {"id": pick(CALLERS)}
        case "set_personal":
            return {"app": app[1], "allowed": pick([True, True, False])}
        case "switch_client":
            return {"app": app[1], "client": pick(["", "acme", "shop", "bolt", "wiki"])}
        case "set_preferences":
            return {"app": pick([None, app[1]]), "place": pick([None, scope, scope])}
        case "change_settings":
            policy, creators = pick(["ask", "project", "global"]), pick(["admins", "members"])
            return {"write_policy": policy, "default_scope": scope, "create_scopes": creators}
        case "set_solo":
            return {"solo": pick([True, True, False])}
        case "welcome":
            return {"person": pick(["ed", "ed", "rob"])}
        case "invite":
            return {"person": pick([person, "ed", "rob"])}
        case "change_address":
            return {"person": pick([person, "ed"]), "email": f"step{model.step}@example.com"}
        case "connect":
            return {"app": app[1], "personal": pick([True, False])}
        case "disconnect":
            return {"app": app[1]}
        case "add_client":
            return {"name": "Other", "client_id": pick(["tool", "other"]), "redirect_uris": ["https://example.com/"]}
        case "change_client":
            return {"id": pick(["tool", "tool", "other"]), "enabled": pick([True, False])}
        case "add_bot":
            return {"name": pick(["ben", "sam"]), "team": pick(["wiki", "crew", "plan"]), "purpose": "Tidies up"}
        case "change_bot":
            return {"bot": "rob", "enabled": pick([True, True, False])}
        case "erase_person":
            return {"person": person}
        case "erase_client":
            slug = pick(["acme", "bolt", "bolt", scope])
            return {"scope": slug, "name": pick([slug, slug, "other"])}
        case "cancel_erasure":
            return {"id": pick([NOBODYS, *model.erasures])}
        case "bot_secret":
            return {"bot": "rob"}
    return None
