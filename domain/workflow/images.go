package workflow

import "github.com/wakeline/wakeline/events"

// ImageRead is the result of ReadEntrypoint.
type ImageRead struct {
	Read events.EntrypointRead `json:"-"`
}

// decide keeps the first answer, since every step of a loop asks at once. Only a Problem gives way to a later one.
func (i ImageRead) decide(s *State) {
	known, isKnown := s.lookups.entrypoints[i.Read.Image]
	if !s.Finished() && (!isKnown || known.Problem != "" && i.Read.Problem == "") {
		s.journal.Emit(i.Read)
	}
}
