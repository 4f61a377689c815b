-- +goose Up

-- One row. The id labels this installation's objects in the cluster, and the secret signs upload tokens.
CREATE TABLE installation (
    only_row boolean PRIMARY KEY DEFAULT true CONSTRAINT only_one_installation CHECK (only_row),
    id       uuid NOT NULL DEFAULT gen_random_uuid(),
    secret   bytea NOT NULL DEFAULT uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())
);
INSERT INTO installation DEFAULT VALUES;

CREATE TABLE streams (
    uid       uuid PRIMARY KEY,
    kind      text NOT NULL,
    namespace text NOT NULL,
    name      text NOT NULL,
    version   integer NOT NULL CONSTRAINT stream_has_events CHECK (version > 0),
    live      boolean NOT NULL,
    -- Timers, nudges and crash recovery. NULL once nothing is, or will be, owed.
    wake_at   timestamptz,
    nudges    integer NOT NULL DEFAULT 0
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE UNIQUE INDEX streams_live_name ON streams (kind, namespace, name) WHERE live;
CREATE INDEX streams_wake_at ON streams (wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE events (
    stream         uuid NOT NULL,
    version        integer NOT NULL CONSTRAINT version_counts_from_one CHECK (version > 0),
    time           timestamptz NOT NULL,
    -- Orders events across streams: unlike a sequence number, it can be held against a snapshot's horizon.
    transaction_id xid8 NOT NULL DEFAULT pg_current_xact_id(),
    schema_version smallint NOT NULL,
    type           text NOT NULL,
    actor          text NOT NULL,
    -- json, not jsonb: the order of keys and the spelling of numbers are users' data.
    payload        json NOT NULL,
    PRIMARY KEY (stream, version)
);

-- A projection: `wakeline rebuild` makes it again from the events.
CREATE TABLE listings (
    stream      uuid PRIMARY KEY,
    kind        text NOT NULL,
    namespace   text NOT NULL,
    name        text NOT NULL,
    version     integer NOT NULL,
    live        boolean NOT NULL,
    labels      jsonb NOT NULL,
    phase       text NOT NULL,
    created_at  timestamptz NOT NULL,
    finished_at timestamptz,
    status      json,
    manifest    json,
    checkpoint  json
) WITH (fillfactor = 80);
CREATE INDEX listings_by_name ON listings (kind, namespace, name, created_at DESC);
CREATE INDEX listings_live_in_namespace ON listings (kind, namespace, created_at DESC, stream DESC) WHERE live;
CREATE INDEX listings_live ON listings (kind, created_at DESC, stream DESC) WHERE live;
