-- +goose Up

-- Steps' logs, kept past their pods. Not a projection: nothing can make them again. They go with their stream.
CREATE TABLE saved_logs (
    stream     uuid NOT NULL REFERENCES streams ON DELETE CASCADE,
    pod        text NOT NULL,
    container  text NOT NULL,
    compressed bytea NOT NULL,
    PRIMARY KEY (stream, pod, container)
);
ALTER TABLE saved_logs ALTER compressed SET STORAGE EXTERNAL;
