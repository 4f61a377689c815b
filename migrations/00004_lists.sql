-- +goose Up

-- A list merges one ordered range for each phase, live or removed, so that a page costs the same wherever its rows are.
DROP INDEX listings_by_name, listings_live_in_namespace, listings_live;
ALTER TABLE listings ALTER name TYPE text COLLATE "C";
CREATE INDEX listings_by_name ON listings (name, kind, namespace, created_at, live, phase, stream);
CREATE INDEX listings_in_namespace ON listings (namespace, kind, live, phase, created_at, stream) INCLUDE (name);
CREATE INDEX listings_newest ON listings (kind, live, phase, created_at, stream) INCLUDE (name);
-- Lists are read from the indexes alone only where a vacuum has been.
ALTER TABLE listings SET (autovacuum_vacuum_scale_factor = 0.02);

-- A projection of the listings: workflows by label, in the order of a list. Triggers keep it.
CREATE TABLE listing_labels (
    created_at timestamptz NOT NULL,
    stream     uuid NOT NULL,
    live       boolean NOT NULL,
    namespace  text NOT NULL,
    key        text COLLATE "C" NOT NULL,
    value      text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);

-- These two follow from the phase, which has its own indexes.
CREATE FUNCTION own_labels(labels jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT labels - 'workflows.argoproj.io/phase' - 'workflows.argoproj.io/completed'
$$;

-- A label that is longer than Kubernetes allows is left out: no selector can name it, and it might not fit an index.
CREATE FUNCTION labels_of(listing listings) RETURNS SETOF listing_labels LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT listing.created_at, listing.stream, listing.live, listing.namespace, key COLLATE "C", value COLLATE "C"
    FROM jsonb_each_text(own_labels(listing.labels))
    WHERE listing.kind = 'Workflow' AND octet_length(key) + octet_length(value) <= 1000
$$;

ALTER TABLE listing_labels ADD PRIMARY KEY (key, value, live, created_at, stream);
CREATE INDEX listing_labels_in_namespace ON listing_labels (namespace, key, value, live, created_at, stream);

-- +goose StatementBegin
CREATE FUNCTION relabel() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    label listing_labels;
BEGIN
    IF TG_OP <> 'INSERT' THEN
        -- One at a time: a plan for a join, made while the table was small, would be kept.
        FOR label IN SELECT * FROM labels_of(OLD) LOOP
            DELETE FROM listing_labels
            WHERE (namespace, key, value, live, created_at, stream)
                = (label.namespace, label.key, label.value, label.live, label.created_at, label.stream);
        END LOOP;
    END IF;
    IF TG_OP <> 'DELETE' THEN
        INSERT INTO listing_labels SELECT * FROM labels_of(NEW) ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER label AFTER INSERT OR DELETE ON listings FOR EACH ROW EXECUTE FUNCTION relabel();
CREATE TRIGGER relabel AFTER UPDATE ON listings FOR EACH ROW
WHEN ((OLD.live, OLD.created_at, OLD.kind, OLD.namespace) <> (NEW.live, NEW.created_at, NEW.kind, NEW.namespace)
    OR (OLD.labels <> NEW.labels AND own_labels(OLD.labels) <> own_labels(NEW.labels)))
EXECUTE FUNCTION relabel();
