-- +goose Up

-- The highest position that the server's present life began with. A replica that saw a higher one before that life
-- knows that commits have been lost.
ALTER TABLE feed ADD inherited bigint NOT NULL DEFAULT 0;
UPDATE feed SET inherited = coalesce((SELECT max(position) FROM events), 0);

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION anchor_positions() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT server_started FROM feed) <> pg_postmaster_start_time() THEN
        UPDATE feed
        SET server_started = pg_postmaster_start_time(), inherited = highest,
            shift = greatest((extract(epoch FROM clock_timestamp()) * 1000000)::bigint, highest + 1)
                - pg_snapshot_xmin(pg_current_snapshot())::text::bigint
        FROM (SELECT coalesce(max(position), 0) AS highest FROM events) AS kept
        WHERE server_started <> pg_postmaster_start_time();
    END IF;
END
$$;
-- +goose StatementEnd

-- These say which times were set by a clock that has gone back since.
ALTER TABLE streams ADD wake_set_at timestamptz;
ALTER TABLE replicas ADD renewed_at timestamptz NOT NULL DEFAULT now();
