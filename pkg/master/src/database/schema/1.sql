-- Every bytea is MessagePack, in the form that the embedded store uses.

CREATE TABLE schema_version (version integer NOT NULL);
INSERT INTO schema_version VALUES (1);

-- A row outlives its last key for a day, so that every master sees it go.
CREATE TABLE keys (
    minion text COLLATE "C" PRIMARY KEY,
    accepted text,
    denied text,
    pending text,
    rejected text,
    -- Rises in the order of commits.
    revision bigserial,
    -- Whether the masters replace their publish keys if this change ended an accepted key.
    rotates boolean NOT NULL,
    changed timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON keys (revision);

CREATE TABLE minion_data (
    minion text COLLATE "C",
    kind text COLLATE "C",
    value bytea NOT NULL,
    PRIMARY KEY (minion, kind)
);

CREATE TABLE jobs (
    jid text COLLATE "C" PRIMARY KEY,
    job bytea NOT NULL,
    minions text[] NOT NULL,
    applies_states boolean NOT NULL DEFAULT false,
    -- It was sent more than once, each time to further minions.
    is_continued boolean NOT NULL DEFAULT false
);

CREATE TABLE returns (
    jid text COLLATE "C",
    minion text COLLATE "C",
    -- Null without `job_cache`.
    value bytea,
    PRIMARY KEY (jid, minion)
);

-- Where a state run changed something, failed, or has not reported yet.
CREATE TABLE changes (
    jid text COLLATE "C",
    minion text COLLATE "C",
    PRIMARY KEY (jid, minion)
);

-- Small records, such as tokens.
CREATE TABLE shelves (
    shelf text COLLATE "C",
    key text COLLATE "C",
    record bytea NOT NULL,
    PRIMARY KEY (shelf, key)
);

CREATE TABLE rollouts (
    id text COLLATE "C" PRIMARY KEY,
    record bytea NOT NULL,
    -- The only master that may take its next step.
    driver integer NOT NULL,
    -- How often it was saved. At 0 nothing has been sent.
    step bigint NOT NULL,
    is_over boolean NOT NULL DEFAULT false,
    is_aborted boolean NOT NULL DEFAULT false
);
CREATE INDEX ON rollouts (id) WHERE NOT is_over;

-- Events that wait for their reactions.
CREATE TABLE reactions (
    sender integer,
    number bigint,
    place bigserial UNIQUE,
    -- Null once a master has claimed it. The row stays for a while, so that it cannot be added twice.
    event bytea,
    -- The spell of leadership in which it was last taken up.
    term integer NOT NULL DEFAULT 0,
    added timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (sender, number)
);
CREATE INDEX ON reactions (place) WHERE event IS NOT NULL;

-- What `store.migrate` has copied, so that it does not bring back what was deleted since.
CREATE TABLE imported (
    source text,
    kind text,
    name text,
    digest bytea NOT NULL,
    PRIMARY KEY (source, kind, name)
);

-- Running processes. Neither this table nor the next is in the write-ahead log.
CREATE UNLOGGED TABLE masters (
    id integer PRIMARY KEY,
    name text NOT NULL,
    -- X25519. Its other half is in that process's memory alone.
    public_key bytea NOT NULL,
    -- The jobs whose returns its operators wait for, and whether any watches events.
    follows text[] NOT NULL,
    watches boolean NOT NULL
);

CREATE UNLOGGED TABLE mail (
    recipient integer,
    number bigserial,
    sender integer NOT NULL,
    sender_key bytea NOT NULL,
    sent timestamptz NOT NULL,
    -- Encrypted for the recipient.
    letters bytea NOT NULL,
    PRIMARY KEY (recipient, number)
);
ALTER TABLE mail ALTER letters SET STORAGE EXTERNAL;

-- The masters that are connected: each holds an advisory lock on its id.
CREATE FUNCTION sessions() RETURNS TABLE (master integer, pid integer) LANGUAGE sql AS $$
    SELECT objid::integer, pid FROM pg_locks
    WHERE locktype = 'advisory' AND classid = x'7a650001'::integer AND objsubid = 2 AND granted
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
$$;
