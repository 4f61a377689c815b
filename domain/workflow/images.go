package workflow

import "github.com/wakeline/wakeline/events"

// ImageRead is the result of ReadEntrypoint.
type ImageRead struct {
	Read events.EntrypointRead `json:"-"`
}

// decide keeps the first answer, since every step of a loop asks at once. Only a Problem gives way to a later one.
func (i ImageRead) decide(d *decision) {
	known, isKnown := d.lookups.entrypoints[i.Read.Image]
	if !d.Finished() && (!isKnown || known.Problem != "" && i.Read.Problem == "") {
		d.Emit(i.Read)
	}
}
