-- +goose Up

-- When ttlStrategy should remove a live workflow, so that a late removal shows whatever has become of its wake time.
-- It is a column since an index on the status itself would be written by every append.
ALTER TABLE listings ADD expires_at timestamptz;

-- A pattern, because the JSON operators also decode the status' messages, and can fail on them.
CREATE FUNCTION expiry_of(status json) RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT substring(status::text FROM '"expiresAt":"(\d{4}-[^"]+)"')::timestamptz
$$;

CREATE INDEX listings_expiring ON listings (expires_at) WHERE expires_at IS NOT NULL;

-- +goose StatementBegin
CREATE FUNCTION note_expiry() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.expires_at := CASE WHEN NEW.live THEN expiry_of(NEW.status) END;
    RETURN NEW;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER expiry BEFORE INSERT OR UPDATE ON listings FOR EACH ROW
WHEN (NEW.finished_at IS NOT NULL OR NEW.expires_at IS NOT NULL)
EXECUTE FUNCTION note_expiry();
