"""Calls on places, grants, switches, people, apps and sign-in."""

from tests.properties.model.world import (
    APPS,
    BOT,
    DAY,
    HOUR,
    LEVELS,
    MEMBERS,
    NEVER,
    SPONSOR,
    Grant,
    Scope,
    need,
)

_PARENTS = {"team": ("team", "organization"), "project": ("team", "organization"), "client": ("organization",)}


class DirectoryCalls:
    # Places

    def create_scope(self, who, slug, kind, writes, parent, lead):
        need(who[1] is None and slug not in self.scopes and (not parent or self.scopes[parent].kind in _PARENTS[kind]))
        leads_above = kind == "team" and parent and self.scopes[parent].kind == "team" and self.leads(who, parent)
        may_appoint = leads_above or (self.administers(who, parent) if parent else self.is_a(who, "admin"))
        is_anyones = self.create_scopes == "members" and not parent and kind != "client" and lead == who[0]
        need((may_appoint or is_anyones) and (self.soloist or not (kind == "client" and lead == who[0])))
        self.scopes[slug] = Scope(kind, writes, {lead: "lead"}, parent, slug if kind == "client" else None)

    def change_scope(self, who, scope, writes, archived):
        need(self.manages(who, scope) and not (archived and scope == "global"))
        self.scopes[scope].writes, self.scopes[scope].archived = writes, archived

    def move(self, who, scope, parent):
        need(self.administers(who, scope) and (self.administers(who, parent) if parent else self.is_a(who, "admin")))
        if parent:
            need(self.scopes[parent].kind in _PARENTS.get(self.scopes[scope].kind, ()))
            need(scope not in (parent, *self.above(parent)))
        self.scopes[scope].parent = parent or None
        self._cut_grants()

    def link(self, who, scope, client):
        need(
            self.administers(who, scope)
            and self.scopes[scope].kind == "project"
            and (not client or self.administers(who, client))
        )
        if (client or None) != self.wall(scope):
            used = [
                each.scope
                for each in [*self.memories.values(), *self.proposals.values()]
                if getattr(each, "kind", "") != "access"
            ]
            need(scope not in [*used, *(each[0] for each in self.resources.values())])
            if (role := self.role(who[0], scope)) and not self._is_alone_at(who, client):
                need(role != "auditor" and (not client or self.role(who[0], client) in MEMBERS))
            self.scopes[scope].client = client or None
            self._cut_grants()

    def set_member(self, who, scope, person, role):
        need((self.manages(who, scope) or self.appoints(who, scope)) and scope != "global")
        members = self.scopes[scope].members
        if (old := members.get(person)) == role:
            return
        may = self.administers if "auditor" in (old, role) else self.appoints if "lead" in (old, role) else self.manages
        others = {each for each, held in members.items() if held == "lead"} - {person}
        need(may(who, scope) and (old != "lead" or (others if person in self.disabled else others - self.disabled)))
        if role and person == who[0] and not self._is_alone_at(who, self.wall(scope)):
            need(role != "auditor")
            need(old in MEMBERS or not self.wall(scope) or self.role(person, self.wall(scope)) in MEMBERS)
        members[person] = role
        if role is None:
            del members[person]
            self._end_grants(lambda grant: grant.scope == scope and self.answers_for((person, None), grant.holder[0]))

    def _is_alone_at(self, who, client):
        members = self.scopes[client].members if client else {}
        return self.soloist and {name for name, role in members.items() if role == "lead"} <= {who[0]}

    def remove_member(self, who, scope, person):
        self.set_member(who, scope, person, None)

    def add_admin(self, who, scope, person):
        need(self.administers(who, scope) and scope == "corp")
        self.scopes[scope].admins.add(person)

    def remove_admin(self, who, scope, person):
        need(self.administers(who, scope) and scope == "corp")
        self.scopes[scope].admins.discard(person)

    def set_home(self, who, person, team):
        need((who == (person, None) or self.is_a(who, "admin")) and self.knows(who, team))
        need(self.scopes[team].kind == "team" and self.role(person, team) in MEMBERS)
        self.teams[person] = team

    def save_resource(self, who, scope, name, location, label):
        self._require_curator(who, scope)
        known = next((at for at, each in self.resources.items() if each[:2] == (scope, name)), self.step)
        self.resources[known] = (scope, name, label)
        return "done", known

    def remove_resource(self, who, id):
        need(id in self.resources)
        self._require_curator(who, self.resources[id][0])
        del self.resources[id]

    def _require_curator(self, who, scope):
        need(who[1] is None and self.reads(who, scope) and scope in self.scopes and not self.is_closed(scope))
        need(self.role(who[0], scope) in (MEMBERS if self.scopes[scope].writes == "open" else ["lead"]))

    # Grants and switches

    def give_grant(self, who, scope, person, app, actions, minutes):
        need(scope in self.scopes and self.leads(who, scope) and not self.is_closed(scope))
        grant = Grant(
            (person, app), scope, LEVELS[actions[0]], self.now, self.now + minutes * 60, self.answers_for(who, person)
        )
        need(grant.holder not in APPS or self.may_ask((person, None), scope))
        need(grant.expiry <= self._latest_end(grant))
        self.grants[self.step] = grant

    def _latest_end(self, grant):
        return grant.given + (
            self.switch("app_grant_hours", grant.scope)[0] * HOUR if grant.holder in APPS else 30 * DAY
        )

    def _cut_grants(self):
        for grant in self.grants.values():
            grant.expiry = min(grant.expiry, self._latest_end(grant))

    def _end_grants(self, which):
        self.grants = {label: grant for label, grant in self.grants.items() if not which(grant)}

    def accept_grant(self, who, id):
        need(id in self.live_grants() and self.answers_for(who, self.grants[id].holder[0]))
        self.grants[id].accepted = True

    def revoke_grant(self, who, id):
        need(id in self.live_grants())
        need(self.answers_for(who, self.grants[id].holder[0]) or self.leads(who, self.grants[id].scope))
        del self.grants[id]

    def revoke_grants(self, who, scope):
        need(scope in self.scopes and self.leads(who, scope))
        self._end_grants(lambda grant: grant.scope == scope)

    def set_switch(self, who, switch, value, scope, locked, may_loosen):
        need(self.manages(who, scope))
        said = self.scopes[scope].switches
        if (old := said.get(switch)) and (old[1] or switch == "app_grant_hours"):
            holds = value is not None and value <= old[0] and locked >= old[1] and may_loosen <= old[2]
            need(holds or self.administers(who, scope))
        if value is None:
            need(not (locked or may_loosen))
            said.pop(switch, None)
        else:
            above, is_locked, is_loose = self.switch(switch, scope, from_above=True)
            need(scope == "global" or (not is_locked and (is_loose or (value <= above and not may_loosen))))
            said[switch] = (value, locked, may_loosen)
        self._cut_grants()

    # People, bots and apps

    def add_person(self, who, name):
        need(self.is_a(who, "admin") and name not in self.roles)
        self.roles[name] = "member"

    def change_person(self, who, person, role, enabled):
        need(self.is_a(who, "admin") and (person, role) != (who[0], "auditor"))
        others = [name for name, held in self.roles.items() if held == "admin" and name not in {person, *self.disabled}]
        need(others or (role == "admin" and enabled))
        self.roles[person] = role
        if enabled and person in self.disabled & self.arrived:
            self._let_in(person)
        self.disabled = self.disabled - {person} if enabled else self.disabled | {person}

    def create_token(self, who, person, app, days):
        need(who == (person, None))
        self.token_expiry[person, app] = self.now + days * DAY
        self.connected.discard((person, app))

    def revoke_token(self, who, id):
        need(self.answers_for(who, id[0]) or self.is_a(who, "admin"))
        self.token_expiry[id] = -1

    def set_personal(self, who, app, allowed):
        need(who[1] is None and (who[0], app) in APPS)
        self.personal = self.personal | {(who[0], app)} if allowed else self.personal - {(who[0], app)}

    def switch_client(self, who, app, client):
        need(who[1] is None and (who[0], app) in APPS)
        need(not client or (self.wall(client) and self.works_at(who, self.wall(client))))
        self.works_for.pop((who[0], app), None)
        if client:
            self.work_for((who[0], app), self.wall(client))

    def set_preferences(self, who, app, place):
        need(who[1] is None and (not app or (who[0], app) in APPS) and (not place or self.knows(who, place)))
        self.defaults[who[0], app] = place

    def change_bot(self, who, bot, enabled):
        need(self.answers_for(who, bot) or self.manages(who, self.teams[bot]))
        need(not enabled or bot not in self.disabled or self.administers(who, self.teams[bot]))
        self.disabled = self.disabled - {bot} if enabled else self.disabled | {bot}

    def change_settings(self, who, write_policy, default_scope, create_scopes):
        need(self.is_a(who, "admin") and self.administers(who, default_scope))
        self.write_policy, self.default_scope, self.create_scopes = write_policy, default_scope, create_scopes

    def set_solo(self, who, solo):
        need(self.is_a(who, "admin"))
        need(not solo or self.soloist or self.roles.keys() - self.sponsors.keys() - self.disabled == {who[0]})
        self.soloist = who[0] if solo else None

    def _let_in(self, person):
        self.arrived.add(person)
        self.soloist = self.soloist if self.soloist == person else None

    # Signing in. No admin controls the login of someone who has arrived, as everyone in PEOPLE has.

    def invite(self, who, person):
        need(person in self.roles and person not in self.disabled)
        need(person not in self.with_password if who == (person, None) else self._is_newcomer_of(who, person))

    def change_address(self, who, person, email):
        need(person not in self.with_password if who == (person, None) else self._is_newcomer_of(who, person))
        self.addresses[person] = email

    def _is_newcomer_of(self, who, person):
        return self.is_a(who, "admin") and person in self.roles.keys() - {*self.arrived, *self.sponsors}

    def welcome(self, who, person):
        """An admin invites a newcomer, who signs in and makes no call."""
        need(self._is_newcomer_of(who, person) and person not in self.disabled)
        self._let_in(person)

    def reset(self, who):
        """The person opens a link from the operator, and creates a new token of their own."""
        need(who[1] is None)
        self.token_expiry |= {each: -1 for each in self.token_expiry if who[0] in (each[0], self.sponsors.get(each[0]))}
        self.token_expiry[who] = self.now + 90 * DAY
        self.with_password.add(who[0])

    def connect(self, who, app, personal):
        need(self.clients["tool"])
        self.set_personal(who, app, personal)
        self.token_expiry[who[0], app] = NEVER
        self.connected.add((who[0], app))

    def disconnect(self, who, app):
        need(who[1] is None and (who[0], app) in APPS)
        self.token_expiry[who[0], app] = -1

    def add_client(self, who, name, client_id, redirect_uris):
        need(self.is_a(who, "admin") and client_id not in self.clients)
        self.clients[client_id] = True

    def change_client(self, who, id, enabled):
        need(self.is_a(who, "admin") and id in self.clients)
        self.clients[id] = enabled

    def add_bot(self, who, name, team, purpose):
        need(self.manages(who, team) and self.scopes[team].kind == "team" and self.role(who[0], team) in MEMBERS)
        need(name not in self.roles)
        self.roles[name] = self.scopes[team].members[name] = "member"
        self.sponsors[name], self.teams[name] = who[0], team

    def bot_secret(self, who, bot):
        need(who == (SPONSOR, None) and bot not in self.disabled)
        self.token_expiry[BOT] = NEVER
