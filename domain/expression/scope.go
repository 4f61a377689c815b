// Package expression evaluates the small languages inside a manifest: {{tags}}, {{= expr-lang }},
// `when` and `depends`. It reads no clock and no outside source of randomness: both come with the Scope.
package expression

import (
	"crypto/sha256"
	"math/rand/v2"
	"time"
)

// Value gives a variable's value when it is needed: gathering a loop's outputs is not free. Values
// are strings or Texts, but for artifacts, a webhook's event, and a cron's few numbers and times. nil is absent,
// as a skipped step's output is.
type Value func() any

// Constant is a value that is already known.
func Constant(value any) Value { return func() any { return value } }

// Variables are values by their full dotted names.
type Variables map[string]Value

// Source gives the variables that have the given name or lie under it. It may give others too.
type Source func(name string) Variables

// Source offers all of the variables, whatever is asked for.
func (v Variables) Source(string) Variables { return v }

// Scope is what a piece of a manifest can see. Earlier sources hide later ones.
type Scope struct {
	Sources []Source
	Now     time.Time
	// Seed fixes the sequence that random functions draw from.
	Seed string
	// Grows, if set, hears of the bytes that substitutions and expressions make.
	Grows func(bytes int)
	// Account is charged with the work of substituting and evaluating. Without one, the scope has its own.
	Account *Account

	// substituted counts the bytes of all the texts that have had their tags resolved.
	substituted int
	random      *rand.ChaCha8
	// later is set during Defer. resolved has the Texts that have been read, by their variables.
	later    func(name string) bool
	resolved map[string]Text
}

func (s *Scope) grow(bytes int) {
	if s.Grows != nil {
		s.Grows(bytes)
	}
}

// Lookup finds one variable.
func (s *Scope) Lookup(name string) (any, bool) {
	value, found := s.find(name)
	return s.plain(name, value), found
}

// plain turns a Text into a string. A tag in it that fails stays as it is.
func (s *Scope) plain(name string, value any) any {
	text, isText := value.(Text)
	if !isText {
		return value
	}
	if resolved, err := s.textOf(name, text); err == nil {
		return resolved.String()
	}
	return text.String()
}

func (s *Scope) find(name string) (any, bool) {
	for _, source := range s.Sources {
		if value, found := source(name)[name]; found {
			return value(), true
		}
	}
	return nil, false
}

func (s *Scope) randomness() *rand.ChaCha8 {
	if s.random == nil {
		s.random = rand.NewChaCha8(sha256.Sum256([]byte(s.Seed)))
	}
	return s.random
}
