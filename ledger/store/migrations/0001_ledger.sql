-- The ledger, its heads, and the wall around them.

-- Each transaction says whose it is. An unset or empty setting matches no row.
create function current_account() returns uuid language sql stable
return nullif(current_setting('daybook.account', true), '')::uuid;

create function current_scopes() returns uuid[] language sql stable
return nullif(current_setting('daybook.scopes', true), '')::uuid[];

-- True for the writer and the workers, and never for a caller's query.
create function whole_account() returns boolean language sql stable
return coalesce(current_setting('daybook.whole_account', true), '') = 'on';

-- The head of each log. Appends are numbered under a lock on this row.
create table accounts (
    id uuid primary key,
    slug text not null unique,
    position bigint not null default 0,
    at timestamptz not null default 'epoch',
    -- Raised when a read model is replaced, so that every server drops what it cached.
    epoch integer not null default 0
) with (fillfactor = 10);

create table events (
    account uuid not null,
    position bigint not null,
    scope uuid not null,
    subject uuid not null,
    stream text not null,
    erases boolean not null,
    body bytea not null,
    primary key (account, position)
);
create index events_by_subject on events (subject, account, position);
create index events_of_directory on events (account, position) where stream = 'directory';

-- Where text is kept. Whatever is derived from a payload refers to it, on delete cascade.
create table payloads (
    account uuid not null,
    position bigint not null,
    scope uuid not null,
    subject uuid not null,
    salt bytea not null,
    body bytea not null,
    primary key (account, position)
);
alter table payloads alter salt set statistics 0, alter body set statistics 0;

-- Lookup indexes lead with their rarest column. Were they all to lead with the account, a young table with no
-- statistics would give the planner no reason to prefer one, and it could walk the whole account.
create table memory_heads (
    account uuid not null,
    id uuid not null,
    scope uuid not null,
    state text not null,
    revision integer not null,
    type text not null,
    key_digest bytea,
    text_digest bytea,
    content_digest bytea,
    position bigint not null,
    text_position bigint not null,
    created_at timestamptz not null,
    updated_at timestamptz not null,
    author uuid,
    source text not null,
    editor uuid,
    superseded_by uuid,
    superseded_at timestamptz,
    primary key (id, account)
);
create index memory_heads_by_scope on memory_heads (scope, account, position);
create index memory_heads_by_key on memory_heads (key_digest, account) where key_digest is not null;
create index memory_heads_by_text on memory_heads (text_digest, account, created_at) where text_digest is not null;
create index memory_heads_by_content on memory_heads (content_digest, account, created_at)
    where content_digest is not null;
create index memory_heads_forgotten on memory_heads (scope, account, updated_at) where state = 'forgotten';
alter table memory_heads
    alter key_digest set statistics 0, alter text_digest set statistics 0, alter content_digest set statistics 0;

create table proposal_heads (
    account uuid not null,
    id uuid not null,
    scope uuid not null,
    state text not null,
    change text not null,
    memory uuid not null,
    base_revision integer not null,
    type text not null,
    request_digest bytea,
    content_digest bytea,
    position bigint not null,
    text_position bigint not null,
    created_at timestamptz not null,
    updated_at timestamptz not null,
    proposer uuid,
    install uuid,
    source text not null,
    decider uuid,
    primary key (id, account)
);
create index proposal_heads_by_scope on proposal_heads (scope, account, state, created_at);
create index proposal_heads_by_memory on proposal_heads (memory, account);
create index proposal_heads_by_request on proposal_heads (request_digest, account) where request_digest is not null;
create index proposal_heads_by_content on proposal_heads (content_digest, account) where content_digest is not null;
alter table proposal_heads alter request_digest set statistics 0, alter content_digest set statistics 0;

create table credentials (
    account uuid not null,
    secret_hash bytea not null,
    token uuid not null,
    primary key (secret_hash, account)
);

create table idempotency (
    account uuid not null,
    key_digest bytea not null,
    -- Tells a retry from another request under the same key. It is cleared when its subject is erased.
    fingerprint bytea,
    at timestamptz not null,
    status text not null,
    subject uuid,
    proposal uuid,
    existed boolean not null,
    primary key (key_digest, account)
);
create index idempotency_by_age on idempotency (at);
alter table idempotency alter fingerprint set statistics 0;

-- What an assistant was given: one row for each scope that a call drew on.
create table receipts (
    account uuid not null,
    scope uuid not null,
    at timestamptz not null,
    call uuid not null,
    person uuid not null,
    install uuid not null,
    tool text not null,
    memories uuid[] not null,
    revisions integer[] not null,
    refusal text,
    primary key (scope, account, at, call)
);

-- Read models. A rebuild fills a `building` generation beside the `live` one, and then they change places.
create table generations (
    id bigint generated always as identity primary key,
    account uuid not null references accounts,
    projection text not null,
    version text not null,
    state text not null check (state in ('building', 'live', 'retired')),
    position bigint not null default 0,
    halted text
) with (fillfactor = 10);
create unique index generations_in_use on generations (account, projection, state) where state <> 'retired';

create table recall_rows (
    account uuid not null,
    generation bigint not null,
    position bigint not null,
    scope uuid not null,
    length integer not null,
    terms bytea not null,
    weights bytea not null,
    words text not null,
    primary key (account, position, generation),
    foreign key (account, position) references payloads on delete cascade
);
alter table recall_rows alter terms set statistics 0, alter weights set statistics 0, alter words set statistics 0;
-- Partial, so that only the scan which names this condition can use it, and never a lookup by position.
create index recall_rows_by_scope on recall_rows (scope, generation) where words <> '';

create table digest_rows (
    account uuid not null,
    generation bigint not null,
    position bigint not null,
    scope uuid not null,
    tokens integer not null,
    valid_from bigint not null,
    valid_until bigint not null,
    primary key (account, position, generation),
    foreign key (account, position) references payloads on delete cascade
);

create table meaning_rows (
    account uuid not null,
    generation bigint not null,
    position bigint not null,
    scope uuid not null,
    vector bytea not null,
    primary key (account, position, generation),
    foreign key (account, position) references payloads on delete cascade
);
alter table meaning_rows alter vector set statistics 0;

create table audit_rows (
    account uuid not null,
    generation bigint not null,
    position bigint not null,
    scope uuid not null,
    at timestamptz not null,
    action text not null,
    subject uuid not null,
    place uuid,
    person uuid,
    install uuid,
    primary key (account, position, generation)
);
create index audit_rows_by_scope on audit_rows (scope, generation, at);

-- Heads of logs and cursors are counters that workers must find, so any transaction may read those two tables.
-- Each `(select ...)` is worked out once for a query, not once for a row.
do $$
declare
    name text;
    mine constant text := 'account = (select current_account())';
    whole constant text := mine || ' and (select whole_account())';
    readable constant text :=
        mine || ' and ((select whole_account()) or scope = any ((select current_scopes())::uuid[]))';
begin
    foreach name in array array[
        'events', 'payloads', 'memory_heads', 'proposal_heads', 'receipts', 'recall_rows', 'digest_rows', 'audit_rows',
        'meaning_rows', 'credentials', 'idempotency', 'generations'
    ] loop
        execute format('alter table %I enable row level security, force row level security', name);
        execute format(
            'create policy may_select on %I for select using (%s)', name,
            case when name = 'generations' then 'true' when name in ('credentials', 'idempotency') then whole
            else readable end
        );
        execute format('create policy may_insert on %I for insert with check (%s)', name, whole);
        execute format('create policy may_update on %I for update using (%s)', name, whole);
        execute format('create policy may_delete on %I for delete using (%s)', name, whole);
    end loop;
end $$;

alter table accounts enable row level security, force row level security;
create policy may_select on accounts for select using (true);
create policy may_insert on accounts for insert with check (id = current_account() and whole_account());
create policy may_update on accounts for update using (id = current_account() and whole_account());

-- Text can be destroyed only once the log says so.
create policy only_erased on payloads as restrictive for delete using (
    exists (
        select from events
        where events.subject = payloads.subject and events.account = payloads.account
            and events.position > payloads.position and events.erases
    )
);

-- How a server that was given the owner's URL finds the role to serve under. Only the owner can read it.
create table runtime_login (
    name text primary key,
    password text not null
);
