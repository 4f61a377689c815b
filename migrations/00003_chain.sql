-- +goose Up

-- The chain. `wakeline verify` computes the same hashes without these functions.
CREATE FUNCTION stream_seed(uid uuid, kind text, namespace text, name text) RETURNS bytea
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT sha256(uuid_send(uid) || convert_to(kind, 'UTF8') || '\x00'::bytea
        || convert_to(namespace, 'UTF8') || '\x00'::bytea || convert_to(name, 'UTF8'))
$$;

CREATE FUNCTION event_content(version integer, at timestamptz, schema_version smallint, type text, actor text, payload text) RETURNS bytea
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT int4send(version) || timestamptz_send(at) || int2send(schema_version)
        || convert_to(type, 'UTF8') || '\x00'::bytea || convert_to(actor, 'UTF8') || '\x00'::bytea || convert_to(payload, 'UTF8')
$$;

-- +goose StatementBegin
CREATE FUNCTION chain_link(previous bytea, start bytea, content bytea) RETURNS bytea
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN sha256(coalesce(previous, start) || content);
END
$$;
-- +goose StatementEnd

-- Over a stream's events in order, this gives each its hash. start is the hash before the first of them.
CREATE AGGREGATE chain(start bytea, content bytea) (SFUNC = chain_link, STYPE = bytea);

ALTER TABLE events
    -- Orders events across streams: the id of their transaction, plus feed.shift. Unlike a sequence number,
    -- it can be held against a snapshot's horizon.
    ADD position  bigint,
    -- The stream's, repeated here so that they can be indexed with the position.
    ADD kind      text,
    ADD namespace text,
    ADD hash      bytea;

ALTER TABLE events
    DROP transaction_id,
    ALTER position SET NOT NULL, ALTER kind SET NOT NULL, ALTER namespace SET NOT NULL, ALTER hash SET NOT NULL;

-- The events of one commit have one position, so that these indexes hold each key once for many rows.
CREATE INDEX events_feed ON events (position);
CREATE INDEX events_by_type ON events (type, position);
CREATE INDEX events_by_namespace ON events (namespace, position);
CREATE INDEX events_by_hour ON events (date_trunc('hour', time AT TIME ZONE 'UTC'), position);
CREATE INDEX events_by_actor ON events (actor, position) WHERE actor <> 'controller';
CREATE INDEX events_by_kind ON events (kind, position) WHERE kind <> 'Workflow';

-- A condition on the type itself would let the planner read all purges from events_by_type, as long as it thinks them few.
CREATE FUNCTION purged_uid(type text, payload json) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN type = 'WorkflowPurged' THEN payload ->> 'uid' END
$$;
CREATE INDEX events_purges ON events (purged_uid(type, payload)) WHERE purged_uid(type, payload) IS NOT NULL;
CREATE INDEX streams_purges ON streams (name) WHERE kind = 'Purge';

-- One row. Transaction ids start again in the server that a dump is restored to, and go back after a failover
-- or a recovery to an earlier time. So each life of a server has its own shift.
CREATE TABLE feed (
    only_row       boolean PRIMARY KEY DEFAULT true CONSTRAINT only_one_feed CHECK (only_row),
    server_started timestamptz NOT NULL,
    shift          bigint NOT NULL
);
INSERT INTO feed (server_started, shift) VALUES ('-infinity', 0);

-- Every transaction that appends calls this first. The first in a server's life moves positions up to the clock's
-- microseconds. Transactions come more slowly than those, so that is past every position that was ever given out,
-- even by a database whose later events are lost.
-- +goose StatementBegin
CREATE FUNCTION anchor_feed() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT server_started FROM feed) <> pg_postmaster_start_time() THEN
        UPDATE feed
        SET server_started = pg_postmaster_start_time(),
            shift = greatest((extract(epoch FROM clock_timestamp()) * 1000000)::bigint, (SELECT max(position) + 1 FROM events))
                - pg_snapshot_xmin(pg_current_snapshot())::text::bigint
        WHERE server_started <> pg_postmaster_start_time();
    END IF;
END
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION refuse_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'the history is append-only: % of events is refused', TG_OP USING ERRCODE = 'restrict_violation';
END
$$;
-- +goose StatementEnd
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON events FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();

-- Events go only as a whole workflow's, once an event that stays has recorded the purge with their last hash.
-- +goose StatementBegin
CREATE FUNCTION refuse_unrecorded_delete() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    last record;
BEGIN
    FOR last IN SELECT DISTINCT ON (stream) stream, kind, hash FROM deleted ORDER BY stream, version DESC LOOP
        IF last.kind <> 'Workflow' OR EXISTS (SELECT FROM events WHERE stream = last.stream) OR NOT EXISTS (
            SELECT FROM events
            WHERE purged_uid(type, payload) = last.stream::text AND payload ->> 'hash' = encode(last.hash, 'hex')
        ) THEN
            RAISE 'the history is append-only: DELETE of events is refused'
                USING ERRCODE = 'restrict_violation', HINT = 'wakeline purge removes a workflow''s history, and records that it did.';
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER purge_only AFTER DELETE ON events REFERENCING OLD TABLE AS deleted
FOR EACH STATEMENT EXECUTE FUNCTION refuse_unrecorded_delete();
