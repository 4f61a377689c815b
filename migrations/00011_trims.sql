-- +goose Up

-- Events go as a whole workflow's, once an event that stays has recorded the purge with their last hash, or from within
-- the gaps that their own stream's last HistoryTrimmed names.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION refuse_unrecorded_delete() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    latest record;
    is_recorded boolean;
BEGIN
    FOR latest IN SELECT DISTINCT ON (stream) stream, kind, hash FROM deleted ORDER BY stream, version DESC LOOP
        IF latest.kind = 'Workflow' THEN
            is_recorded := NOT EXISTS (SELECT FROM events WHERE stream = latest.stream) AND EXISTS (
                SELECT FROM events
                WHERE purged_uid(type, payload) = latest.stream::text AND payload ->> 'hash' = encode(latest.hash, 'hex')
            );
        ELSE
            WITH gaps AS MATERIALIZED (
                SELECT gap.first, gap.last
                FROM json_to_recordset((
                    SELECT payload -> 'gaps' FROM events
                    WHERE stream = latest.stream AND type || '' = 'HistoryTrimmed'
                    ORDER BY version DESC LIMIT 1
                )) AS gap (first integer, last integer)
            )
            SELECT NOT EXISTS (
                SELECT FROM deleted
                WHERE stream = latest.stream AND NOT EXISTS (SELECT FROM gaps WHERE version BETWEEN gaps.first AND gaps.last)
            ) INTO is_recorded;
        END IF;
        IF NOT is_recorded THEN
            RAISE 'the history is append-only: DELETE of events is refused'
                USING ERRCODE = 'restrict_violation', HINT = 'wakeline purge and --trim remove events, and record that they did.';
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
