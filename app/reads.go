package app

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/memory"
)

const (
	// memoryPatience is how long a request waits for memory. longestAnswer is how long its answer is counted at most.
	memoryPatience, longestAnswer = time.Minute, 10 * time.Minute
	// copiesOfAPage is what a page of events takes once it is shown too.
	copiesOfAPage = 3
)

var errShortOfMemory = Errorf(CodeExhausted, "the service has too many large requests under way; ask again")

// await waits for a claim's turn, but not for ever.
func await(ctx context.Context, claim *memory.Claim, bytes int) error {
	if claim.Resize(bytes) {
		return nil
	}
	patience, cancel := context.WithTimeout(ctx, memoryPatience)
	defer cancel()
	err := claim.Await(patience, bytes)
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		return errShortOfMemory
	}
	return err
}

// untilAnswered puts off the release of what an answer holds until its request has ended.
func untilAnswered(ctx context.Context, release func()) {
	release = sync.OnceFunc(release)
	late := time.AfterFunc(longestAnswer, release)
	context.AfterFunc(ctx, func() {
		late.Stop()
		release()
	})
}

// reads holds what requests read to the pool that they share. A request has one claim on it at a time.
type reads struct {
	store  Store
	budget *memory.Budget
}

// share is a claim, and what its request holds beside the page in hand.
type share struct {
	reads
	*memory.Claim
	holds func() int
}

func (r reads) newShare(holds func() int) share { return share{r, r.budget.Reads.Claim(), holds} }

func holdsNothing() int { return 0 }

// and gives the same claim, for a request that has come to hold more.
func (s share) and(more func() int) share {
	before := s.holds
	s.holds = func() int { return before() + more() }
	return s
}

func (s share) beside(bytes int) share { return s.and(func() int { return bytes }) }

// reserve sizes the claim for more than is held. It refuses only what is beyond the whole budget.
func (s share) reserve(ctx context.Context, more int) error {
	bytes := s.holds() + more
	if bytes > s.budget.Bytes {
		return &controller.TooLargeError{Budget: s.budget.Bytes}
	}
	return await(ctx, s.Claim, bytes)
}

// admits reports whether there is room for something that has just been read. If not, its reader must let go of it,
// reserve, and read it again: what is held while waiting is not counted.
func (s share) admits(more int) bool {
	bytes := s.holds() + more
	return bytes <= s.budget.Bytes && s.Resize(bytes)
}

// errEnough ends eachPage early, without an error.
var errEnough = errors.New("no further page is needed")

// eachPage reads a history from after a version.
func (s share) eachPage(ctx context.Context, uid string, after int, use func(controller.Page) error) error {
	for cursor := controller.NewCursor(s.store, uid, after); !cursor.Ended(); {
		page, err := cursor.Peek(ctx)
		if err != nil {
			return err
		}
		weight := copiesOfAPage * page.Weight()
		if s.admits(weight) {
			cursor.Pass(page)
			err = use(page)
		} else {
			err = s.reserve(ctx, weight)
		}
		if errors.Is(err, errEnough) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}
