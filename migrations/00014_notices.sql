-- +goose Up

-- A projection of the listings: the topics that each live cron and binding follows, as its status names them. A topic
-- is "Workflow", for the end of every run in the namespace, or "CronWorkflow/NAME", for each event of that cron.
CREATE TABLE followers (
    namespace text NOT NULL,
    topic     text NOT NULL,
    follower  uuid NOT NULL,
    PRIMARY KEY (namespace, topic, follower)
);
CREATE INDEX followers_by_stream ON followers (follower);

-- The events that a follower has not dealt with yet. It is due for as long as it has one. Unlike a nudge, a notice
-- locks no row that another transaction may hold, so a follower cannot delay what it follows.
CREATE TABLE notices (
    follower uuid NOT NULL,
    time     timestamptz NOT NULL,
    source   uuid NOT NULL,
    version  integer NOT NULL,
    PRIMARY KEY (follower, time, source, version)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX notices_by_source ON notices (source);

-- A pattern, as in expiry_of.
CREATE FUNCTION topics_of(status json) RETURNS text[] LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT string_to_array(substring(status::text FROM '"follows":\["([^]]+)"\]'), '","')
$$;

-- +goose StatementBegin
CREATE FUNCTION refollow() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' OR topics_of(OLD.status) IS DISTINCT FROM topics_of(NEW.status) THEN
        DELETE FROM followers WHERE follower = NEW.stream;
        INSERT INTO followers SELECT DISTINCT NEW.namespace, unnest(topics_of(NEW.status)), NEW.stream;
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER refollow AFTER INSERT OR UPDATE ON listings FOR EACH ROW
WHEN (NEW.kind IN ('CronWorkflow', 'WorkflowEventBinding'))
EXECUTE FUNCTION refollow();

-- +goose StatementBegin
CREATE FUNCTION give_notice() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    subject text := NEW.kind;
BEGIN
    IF NEW.kind = 'CronWorkflow' THEN
        SELECT kind || '/' || name INTO subject FROM streams WHERE uid = NEW.stream;
    END IF;
    INSERT INTO notices
    SELECT follower, NEW.time, NEW.stream, NEW.version FROM followers WHERE namespace = NEW.namespace AND topic = subject;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER give_notice AFTER INSERT ON events FOR EACH ROW
WHEN (NEW.kind = 'CronWorkflow' OR NEW.type IN ('WorkflowSucceeded', 'WorkflowFailed', 'WorkflowErrored', 'WorkflowAbandoned'))
EXECUTE FUNCTION give_notice();
