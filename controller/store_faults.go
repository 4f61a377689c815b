package controller

import (
	"context"
	"time"
)

// ClockSlack is how far a store's clock may go back unheeded. Whatever is due is then at most that late.
const ClockSlack = 5 * time.Second

// StoreFault is a trouble of the database's own, which a caller may be told of. Asking again later may succeed.
type StoreFault string

func (f StoreFault) Error() string { return string(f) }

// The faults that a Store names.
const (
	ErrDiskFull StoreFault = "the database's disk is full"
	ErrReadOnly StoreFault = "the database server is read-only"
	ErrLocked   StoreFault = "a row that the write needs is locked by another transaction in the database"
	ErrNoAnswer StoreFault = "the database does not answer"
)

type impatienceKey struct{}

// WithoutPatience has an Append give ErrLocked at once, and not wait some seconds for a locked row. It is for work
// that holds a worker, and will be repeated.
func WithoutPatience(ctx context.Context) context.Context {
	return context.WithValue(ctx, impatienceKey{}, true)
}

// HasPatience is false for a context of WithoutPatience.
func HasPatience(ctx context.Context) bool { return ctx.Value(impatienceKey{}) == nil }
