package workflow

import "fmt"

// Command is a user's input that the state may not allow.
type Command interface {
	Input
	check(s *State) error
}

// Refusal says why a command cannot be done.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

func refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// Check gives a *Refusal for a command that must not be given to Decide.
func (s *State) Check(command Command) error {
	s.resolution.resolve()
	switch {
	case s.Imported != nil:
		return refuse("workflow %q was imported from Argo, which ran it; it can only be resubmitted", s.Stream.Name)
	case !s.Live:
		return refuse("workflow %q has been removed; it can only be resubmitted", s.Stream.Name)
	case s.Halted != "":
		return refuse("workflow %q is halted: %s", s.Stream.Name, s.Halted)
	}
	return command.check(s)
}
