-- +goose Up

-- Which Kubernetes object stands for which stream. A row is written before the second of the two is made, and
-- deleted after the last has gone, so it refers to no stream.
CREATE TABLE mirrors (
    kind       text NOT NULL,
    namespace  text NOT NULL,
    name       text NOT NULL,
    stream     uuid NOT NULL,
    -- The UIDs of the object, empty while it is being made, and of its CustomResourceDefinition.
    object     text NOT NULL,
    definition text NOT NULL,
    agreed     json NOT NULL,
    revision   integer NOT NULL,
    PRIMARY KEY (kind, namespace, name)
);
