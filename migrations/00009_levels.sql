-- +goose Up

-- The format level that may be written. It only rises, and a release that reads less does not start.
ALTER TABLE installation ADD format_level smallint NOT NULL DEFAULT 2;

-- format_level is the highest that the replica reads. held_since is when its lease last began after a gap.
TRUNCATE replicas;
ALTER TABLE replicas ADD format_level smallint NOT NULL, ADD held_since timestamptz NOT NULL;

ALTER FUNCTION anchor_feed() RENAME TO anchor_positions;

-- Every transaction that appends calls this first, with the highest level that its replica reads.
-- +goose StatementBegin
CREATE FUNCTION begin_append(reads smallint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT format_level FROM installation) > reads THEN
        RAISE 'the database is at a format level above %', reads USING ERRCODE = 'WL001';
    END IF;
    PERFORM anchor_positions();
END
$$;
-- +goose StatementEnd

-- The rest fences off the release 86e170a, which knows no levels and may still be running. It cannot take a lease,
-- since it names no level, and so it stops acting and sweeping.

-- It calls this before each append, wake time, nudge and purge.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION anchor_feed() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'a newer release has taken this database over; stop this replica';
END
$$;
-- +goose StatementEnd

-- It would read histories without the fields that it does not know, and show that to callers and on the bridge's
-- objects. A read cannot be refused by a trigger, so the columns that it asks for get other names.
ALTER TABLE events RENAME schema_version TO payload_schema;
ALTER TABLE mirrors RENAME definition TO definition_uid;
ALTER TABLE mirrors RENAME object TO object_uid;

-- The level that a log was saved under. The release names none, so it saves no more.
ALTER TABLE saved_logs ADD format_level smallint NOT NULL DEFAULT 1;
ALTER TABLE saved_logs ALTER format_level DROP DEFAULT;
