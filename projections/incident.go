package projections

import "github.com/wakeline/wakeline/events"

// OfIncident gives the listing of an incident's stream, from its one record. It is not live, so names may repeat.
func OfIncident(stream events.Stream, record events.Record) Listing {
	return Listing{Stream: stream, Version: record.Version, CreatedAt: record.Time}
}
