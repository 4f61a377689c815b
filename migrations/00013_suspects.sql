-- +goose Up

-- The workflows and crons that a replica is taking long to decide, or has died while deciding. It is nearly always empty.
CREATE TABLE suspects (
    stream    uuid PRIMARY KEY,
    -- Where the stream stood, and how many trials at that version never ended.
    version   integer NOT NULL,
    deaths    integer NOT NULL DEFAULT 0,
    -- The release and the memory of the replica that has halted it, if one has.
    halted_by text NOT NULL DEFAULT ''
);
