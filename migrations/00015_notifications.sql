-- +goose Up

-- Occasions that no notifier has been asked about yet. Each is written in the commit of its event. No constraint could
-- make that commit wait for another.
CREATE TABLE occurrences (
    namespace text NOT NULL,
    position  bigint GENERATED ALWAYS AS IDENTITY,
    id        uuid NOT NULL,
    shard     smallint NOT NULL,
    -- Trouble is told only if it lasts. NULL is at once.
    due_at    timestamptz,
    body      json NOT NULL,
    PRIMARY KEY (namespace, position)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX occurrences_by_id ON occurrences (id);

-- Occasions that a notifier has yet to send. Each goes in the commit of the event that says what became of it.
CREATE TABLE deliveries (
    notifier  uuid NOT NULL,
    id        uuid NOT NULL,
    position  bigint GENERATED ALWAYS AS IDENTITY,
    queued_at timestamptz NOT NULL,
    body      json NOT NULL,
    PRIMARY KEY (notifier, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX deliveries_in_order ON deliveries (notifier, position);

-- What has gone wrong with a series of runs, so that a later success is known for a recovery.
CREATE TABLE incidents (
    namespace  text NOT NULL,
    series     text NOT NULL,
    name       text NOT NULL,
    occasion   text NOT NULL,
    resolved   boolean NOT NULL,
    changed_at timestamptz NOT NULL,
    PRIMARY KEY (namespace, series, name)
);
CREATE INDEX incidents_by_age ON incidents (namespace, changed_at);
