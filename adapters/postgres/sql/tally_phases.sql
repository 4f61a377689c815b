SELECT phase, count(*), NULL::timestamptz FROM listings WHERE kind = 'Workflow' AND live GROUP BY phase
