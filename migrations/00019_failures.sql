-- +goose Up

-- The overview's failures go by when they happened. Only failed workflows pay for it.
CREATE INDEX listings_failed ON listings (finished_at) INCLUDE (namespace) WHERE kind = 'Workflow' AND phase IN ('Failed', 'Error');
