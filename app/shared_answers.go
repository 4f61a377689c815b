package app

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// At most keptAnswers are kept, each of up to longestKeptAnswer bytes with its selection of fields.
const keptAnswers, longestKeptAnswer = 4096, 4 << 10

// sharedAnswers lets watches that select the same fields encode each listing once between them.
type sharedAnswers struct {
	recent *lru.Cache[answerKey, sharedAnswer]
}

// answerKey has the era, since a history that has gone back gives its versions to other events.
type answerKey struct {
	uid, fields string
	version     int
	era         int64
}

type sharedAnswer struct {
	shown
	madeAt time.Time
}

func newSharedAnswers() sharedAnswers {
	recent, _ := lru.New[answerKey, sharedAnswer](keptAnswers) // The size is positive.
	return sharedAnswers{recent}
}

// get takes no answer that is older than a shared page may be, since a rebuild changes a listing and not its version.
func (a sharedAnswers) get(key answerKey, encode func() (shown, error)) (shown, error) {
	if kept, found := a.recent.Get(key); found && time.Since(kept.madeAt) < listLifetime {
		return kept.shown, nil
	}
	result, err := encode()
	if err == nil && result.release == nil && len(key.fields)+len(result.json) <= longestKeptAnswer {
		a.recent.Add(key, sharedAnswer{result, time.Now()})
	}
	return result, err
}
