-- +goose Up

-- The replicas' leases. They are renewed several times a second and mean nothing after a crash, so they are not logged.
CREATE UNLOGGED TABLE replicas (
    name       text PRIMARY KEY,
    expires_at timestamptz NOT NULL
) WITH (fillfactor = 10);
