-- +goose Up

-- The place in the audit feed up to which ended runs have been exported as traces. It has one row.
CREATE TABLE trace_cursor (
    place      text NOT NULL,
    -- The replica that is sending the next runs. The hold only spares the collector duplicates.
    holder     text NOT NULL DEFAULT '',
    held_until timestamptz NOT NULL DEFAULT '-infinity'
);
CREATE UNIQUE INDEX trace_cursor_is_one ON trace_cursor ((true));
INSERT INTO trace_cursor (place) VALUES ('');
