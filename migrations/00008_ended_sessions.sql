-- +goose Up

-- Dashboard sessions that were signed out of. A row is needed only until its cookie has expired.
CREATE TABLE ended_sessions (
    id         text PRIMARY KEY,
    keep_until timestamptz NOT NULL
);
CREATE INDEX ended_sessions_by_age ON ended_sessions (keep_until);
