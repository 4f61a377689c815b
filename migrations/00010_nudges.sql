-- +goose Up

-- nudged_by has the streams that made the last nudges, as many as no writer has heard of yet.
-- attended marks a stream for which its replica looks at something outside between wake times.
ALTER TABLE streams ADD nudged_by uuid[] NOT NULL DEFAULT '{}', ADD attended boolean NOT NULL DEFAULT false;

-- The release could leave a removed workflow with the wake time of its TTL, which kept it from being purged.
UPDATE streams SET wake_at = now() WHERE wake_at > now() AND NOT live AND nudges > 0;
