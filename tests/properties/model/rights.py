"""The model's state, and who may do what in it."""

from tests.properties.model.world import (
    APPS,
    BOT,
    BOTS_TEAM,
    DAY,
    HOUR,
    MEMBERS,
    PEOPLE,
    PROPOSE,
    READ,
    REPOS,
    SHARED,
    SPONSOR,
    SWITCHES,
    TOKEN_DAYS,
    WRITE,
    Scope,
    need,
)


class Rights:
    def __init__(self):
        self.now = self.step = self.changes = 0
        self.roles, self.disabled, self.personal = PEOPLE | {"rob": "member"}, set(), set()
        self.sponsors, self.teams, self.with_password, self.addresses = {"rob": SPONSOR}, {"rob": BOTS_TEAM}, set(), {}
        self.clients, self.connected = {"tool": True}, set()
        self.scopes = {
            slug: Scope(kind, writes, dict(members), *rest) for slug, (kind, writes, members, *rest) in SHARED.items()
        }
        self.scopes["global"] = Scope("global", "reviewed", {})
        self.scopes[BOTS_TEAM].members["rob"] = "member"
        self.token_expiry = {who: days * DAY - HOUR // 2 for who, days in TOKEN_DAYS.items()}
        self.write_policy, self.default_scope, self.create_scopes = "ask", None, "admins"
        self.works_for, self.annexes, self.defaults, self.entered = {}, set(), {}, None
        self.memories, self.proposals, self.grants, self.resources, self.erasures = {}, {}, {}, {}, {}
        self.ties, self.writer, self.in_the_way = {}, None, set()
        self.soloist, self.arrived = None, set(PEOPLE)

    def signed_in(self, who):
        cut_off = not self.is_active(who[0]) or (who in self.connected and not self.clients["tool"])
        return not cut_off and self.now < self.token_expiry[who]

    def is_active(self, person):
        return not {person, self.sponsors.get(person)} & self.disabled

    def is_a(self, who, *roles):
        return who[1] is None and self.roles[who[0]] in roles

    def answers_for(self, who, person):
        return who[1] is None and who[0] in (person, self.sponsors.get(person))

    # Places

    def role(self, person, scope):
        if scope == "global":
            return "lead" if self.roles[person] == "admin" else "member"
        members = self.scopes[scope].members if scope in self.scopes else {}
        return (
            members.get(person)
            if members.get(self.sponsors.get(person, person)) in MEMBERS or person not in self.sponsors
            else None
        )

    def above(self, scope):
        parent = self.scopes[scope].parent if scope in self.scopes else None
        return [parent, *self.above(parent)] if parent else []

    def wall(self, scope):
        return self.scopes[scope].client if scope in self.scopes else scope.partition("@")[2] or None

    def is_gone(self, scope):
        return any(target == self.wall(scope) for target, _ in self.erasures.values())

    def is_closed(self, scope):
        return any(self.scopes[each].archived for each in (scope, self.wall(scope)) if each)

    def switch(self, name, scope, *, from_above=False):
        """Its value, whether it is locked, and whether the next level may loosen it."""
        value, locked, may_loosen = self.scopes["global"].switches.get(name, (SWITCHES[name], False, False))
        levels = dict.fromkeys([*reversed(self.above(scope)), self.wall(scope), scope])
        for level in [each for each in levels if each not in (None, "global", scope if from_above else None)]:
            said = self.scopes[level].switches.get(name)
            if said and not locked and (may_loosen or said[0] <= value):
                value, locked, may_loosen = said[0], said[1], may_loosen and said[2]
        return value, locked, may_loosen

    def live_grants(self):
        return {
            label: grant
            for label, grant in self.grants.items()
            if self.now < grant.expiry and not self.is_gone(grant.scope)
        }

    def level(self, who, scope):
        """In a shared scope, from belonging and from grants, were there no wall."""
        if scope not in self.scopes or self.is_gone(scope):
            return 0
        (person, app), level = who, 0
        teams = [
            slug for slug, each in self.scopes.items() if each.kind == "team" and self.role(person, slug) in MEMBERS
        ]
        if self.role(person, scope) in MEMBERS:
            level = WRITE if self.scopes[scope].writes == "open" else PROPOSE
        elif any(scope in self.above(team) for team in teams):
            level = PROPOSE
        if level and who == BOT and self.scopes[scope].kind in ("organization", "global"):
            level = PROPOSE if self.switch("bot_requests_to_organization", scope)[0] else READ
        held = [
            each
            for each in self.live_grants().values()
            if (each.holder[0], each.scope, each.accepted) == (person, scope, True)
        ]
        if level or any(each.holder in (BOT, (person, None)) for each in held):
            for each in held:
                shared_with_apps = min(each.level, PROPOSE) if each.holder[1] is None else 0
                level = max(level, each.level if app is None or each.holder == who else shared_with_apps)
        return level

    def is_inside(self, who, scope):
        return who[1] is None or self.wall(scope) in (None, self.works_for.get(who))

    def works_at(self, who, client):
        return any(self.wall(slug) == client and self.level(who, slug) for slug in self.scopes)

    def bases(self, who):
        person, app = who
        if who == BOT:
            return [f"{SPONSOR}/bot:rob"]
        if app is None:
            slugs = ["private", "personal", *(f"agent:{app}" for owner, app in APPS if owner == person)]
            slugs += [f"bot:{bot}" for bot, sponsor in self.sponsors.items() if sponsor == person]
        else:
            slugs = ["private", f"agent:{app}", *(["personal"] if who in self.personal else [])]
        return [f"{person}/{slug}" for slug in slugs]

    def own(self, who):
        bases = self.bases(who)
        annexes = [each for each in sorted(self.annexes) if each.partition("@")[0] in bases]
        return bases + [each for each in annexes if self.is_inside(who, each) and self.works_at(who, self.wall(each))]

    def reads(self, who, scope):
        return (
            scope in self.own(who)
            or self.audits(who, scope)
            or bool(self.is_inside(who, scope) and self.level(who, scope))
        )

    def leads(self, who, scope):
        return (
            who[1] is None
            and not self.is_gone(scope)
            and (scope in self.own(who) or self.role(who[0], scope) == "lead")
        )

    def audits(self, who, scope):
        is_auditor = who[1] is None and "auditor" in (self.roles[who[0]], self.role(who[0], scope))
        return self.leads(who, scope) or (scope in self.scopes and is_auditor and not self.is_gone(scope))

    def administers(self, who, scope):
        top = [scope, *self.above(scope)][-1]
        return (
            scope in self.scopes
            and not self.is_gone(scope)
            and (self.is_a(who, "admin") or (who[1] is None and who[0] in self.scopes[top].admins))
        )

    def manages(self, who, scope):
        return scope in self.scopes and (self.leads(who, scope) or self.administers(who, scope))

    def appoints(self, who, scope):
        pair = [scope, *self.above(scope)[:1]] if scope in self.scopes else []
        is_subteam = [self.scopes[each].kind for each in pair] == ["team", "team"]
        return self.administers(who, scope) or (is_subteam and self.leads(who, pair[1]))

    def knows(self, who, scope):
        return self.reads(who, scope) or self.manages(who, scope) or self.appoints(who, scope)

    def writing(self, who, scope, *, despite_wall=False):
        if scope not in self.scopes:
            return (
                "write"
                if scope in self.own(who) and (who[1] is None or self.wall(scope) == self.works_for.get(who))
                else None
            )
        if not (despite_wall or self.is_inside(who, scope)) or self.is_closed(scope):
            return None
        if self.leads(who, scope):
            return "write"
        return (
            None
            if self.scopes[scope].writes == "curated"
            else {PROPOSE: "write" if self.soloist else "propose", WRITE: "write"}.get(self.level(who, scope))
        )

    def imports(self, who, scope, *, despite_wall=False):
        """A grant to write in a curated scope lets its holder import there."""
        is_curated = scope in self.scopes and self.scopes[scope].writes == "curated" and not self.is_closed(scope)
        is_importer = is_curated and (despite_wall or self.is_inside(who, scope)) and self.level(who, scope) == WRITE
        return "write" if is_importer else self.writing(who, scope, despite_wall=despite_wall)

    def may_ask(self, who, scope):
        return self.level(who, scope) >= PROPOSE and not self.is_closed(scope)

    def sees_proposal(self, who, proposal):
        is_mine = who == proposal.by or self.answers_for(who, proposal.by[0])
        return (is_mine and (proposal.kind == "access" or self.reads(who, proposal.scope))) or self.audits(
            who, proposal.scope
        )

    def sees_grant(self, who, grant):
        return who == grant.holder or self.answers_for(who, grant.holder[0]) or self.audits(who, grant.scope)

    def sees_resource(self, who, resource):
        scope, _, label = resource
        return self.reads(who, scope) and (label == "internal" or self.role(who[0], scope) in MEMBERS)

    # Where a call is

    def named(self, who, slug):
        """The readable scopes that a name stands for, with the one that is written to first."""
        if slug in self.scopes:
            found = [slug]
        else:
            base = self.bases(who)[0 if who == BOT else 1] if slug == "agent" and who[1] else f"{who[0]}/{slug}"
            found = [f"{base}@{self.works_for[who]}", base] if who in self.works_for else [base]
        return [each for each in found if self.reads(who, each)]

    def place(self, who, slug=None, repo=None):
        def could_read(scope):
            return scope in self.scopes and (self.level(who, scope) or self.reads(who, scope))

        own_names = [
            "global",
            "agent",
            *([] if who == BOT else ["private", "personal"]),
            *(f"agent:{app}" for owner, app in APPS if owner == who[0]),
        ]
        if slug and slug not in own_names:
            return slug if could_read(slug) else None
        default = who[1] and (self.defaults.get(who) or self.defaults.get((who[0], None)))
        if default and who in self.works_for and not self.is_inside(who, default):
            default = None
        return next(filter(could_read, (default, REPOS.get(repo), self.teams.get(who[0]))), None)

    def touched(self, who, slug, repo):
        """An app in a client's repository touches that client, whatever its place is."""
        place, mapped = self.place(who, slug, repo), REPOS.get(repo)
        is_walled = who[1] and mapped and self.place(who, mapped) and self.wall(mapped)
        return mapped if is_walled and not self.is_inside(who, mapped) else place

    def enter(self, who, slug, repo):
        place = self.touched(who, slug, repo)
        if place and not self.is_inside(who, place):
            named = slug in self.scopes and self.place(who, slug) == slug and self.wall(slug)
            need(who not in self.works_for and named in (False, None, self.wall(place)))
            self.work_for(who, self.wall(place))
            self.entered = place

    def work_for(self, who, client):
        self.works_for[who] = client
        bases = (
            self.bases(BOT)
            if who == BOT
            else [f"{who[0]}/{slug}" for slug in ("private", "personal", f"agent:{who[1]}")]
        )
        self.annexes |= {f"{base}@{client}" for base in bases}

    def searched(self, who, repo=None):
        place = self.place(who, None, repo)
        client = self.works_for.get(who) or (place and self.wall(place))
        return [
            each
            for each in [*self.scopes, *self.own(who)]
            if self.reads(who, each) and self.wall(each) in (None, client)
        ]

    def gathered(self, who, slug=None, repo=None):
        if slug and (slug == "global" or slug not in self.scopes):
            return self.named(who, slug)
        place = self.place(who, slug, repo)
        client = self.works_for.get(who) or (place and self.wall(place))
        places = [
            each for start in (place, place and self.wall(place)) if start for each in (start, *self.above(start))
        ]
        own = [each for each in self.own(who) if (who[1] or ":" not in each) and self.wall(each) in (None, client)]
        return [each for each in [*places, *own, "global"] if self.reads(who, each)]
