-- +goose Up

-- A projection of the events: what each workflow's steps have requested, by the hour and by what became of their work.
CREATE TABLE usage (
    stream     uuid NOT NULL,
    hour       timestamptz NOT NULL,
    -- Those that ended in the hour, and those of them whose figures are from a resourcesDuration.
    steps      bigint NOT NULL,
    estimated  bigint NOT NULL,
    -- Milliseconds, and those times millicores, MiB and GPUs.
    millis     bigint NOT NULL,
    cpu        bigint NOT NULL,
    memory     bigint NOT NULL,
    gpu        bigint NOT NULL,
    fate       text NOT NULL CONSTRAINT fate_is_known CHECK (fate IN ('kept', 'failed', 'retried')),
    -- The workflow's, repeated here so that a report reads no listing.
    namespace  text NOT NULL,
    labels     jsonb NOT NULL,
    PRIMARY KEY (stream, hour, fate)
);
CREATE INDEX usage_by_hour ON usage (hour);
CREATE INDEX usage_in_namespace ON usage (namespace, hour);

-- Set while the table lacks the workflows that were stored before it. `wakeline rebuild` adds them.
ALTER TABLE installation ADD usage_complete_since timestamptz;
UPDATE installation SET usage_complete_since = now() WHERE EXISTS (SELECT FROM streams WHERE kind = 'Workflow');
