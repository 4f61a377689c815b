-- +goose Up

-- demands has what a workflow wants of its namespace's pools of workers, for the replicas that tend those.
ALTER TABLE streams ADD demands json;
CREATE INDEX streams_with_demands ON streams (uid) WHERE demands IS NOT NULL;
