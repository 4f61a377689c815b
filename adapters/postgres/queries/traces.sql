-- name: TraceCursor :one
SELECT place FROM trace_cursor;

-- name: HoldTraceCursor :execrows
-- A hold from further ahead than its length was taken under a clock that has since gone back.
UPDATE trace_cursor SET holder = @holder, held_until = now() + make_interval(secs => @seconds::float8)
WHERE place = @place AND (holder = @holder OR held_until NOT BETWEEN now() AND now() + make_interval(secs => 2 * @seconds::float8));

-- name: MoveTraceCursor :exec
UPDATE trace_cursor SET place = @to_place, held_until = '-infinity' WHERE place = @from_place;
