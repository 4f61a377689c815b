package projections

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/events"
)

// AuditQuery selects events across streams, oldest first.
type AuditQuery struct {
	// Each of these selects everything while it is empty. Since counts as inside, and Until as outside.
	Namespace, Name, Actor string
	Kinds                  []events.Kind
	Types                  []string
	Since, Until           time.Time

	// Among narrows a query without a Namespace to these.
	Among []string
	// AnyCredential also finds the Actor behind the kind of its credential, as ci behind token:.
	AnyCredential bool

	After AuditCursor
	Limit int
}

// AuditPage is a page of the audit feed.
type AuditPage struct {
	Events []AuditEntry `json:"events"`
	// Cursor is where to go on from, now if More is set, or else later for what happens next.
	Cursor AuditCursor `json:"cursor"`
	More   bool        `json:"more,omitempty"`
	// Withheld are the kinds that are left out because the caller may not list them.
	Withheld []events.Kind `json:"withheld,omitempty"`
	// HeldSince is the time of the first committed event that an open transaction has kept out of the feed for a while.
	HeldSince time.Time `json:"heldSince,omitzero"`
}

// Holdup says in words what HeldSince does.
func (p AuditPage) Holdup() string {
	return "events since " + p.HeldSince.Format(time.RFC3339) + " are held back by a transaction that is open in the database"
}

// AuditEntry is an event with its stream, its hash in that stream's chain, and its place in the feed.
type AuditEntry struct {
	Kind      events.Kind `json:"kind"`
	Namespace string      `json:"namespace,omitempty"`
	Name      string      `json:"name"`
	UID       string      `json:"uid"`
	Entry
	Hash   string      `json:"hash"`
	Cursor AuditCursor `json:"cursor"`
}

// AuditCursor is a place in the audit feed, as text. It needs no event to be there, so a purge does not void it.
// The empty one is the start.
type AuditCursor string

// AuditPlace is what an AuditCursor says. Without a UID it is the end of the commit at Position.
type AuditPlace struct {
	Position int64
	UID      string
	Version  int
}

// Cursor writes a place.
func (p AuditPlace) Cursor() AuditCursor {
	text := strconv.FormatInt(p.Position, 10)
	if p.UID != "" {
		text += "." + p.UID + "." + strconv.Itoa(p.Version)
	}
	return AuditCursor(text)
}

var errNoCursor = errors.New("is not the cursor of an audit event or page")

// Place reads a cursor.
func (c AuditCursor) Place() (AuditPlace, error) {
	if c == "" {
		return AuditPlace{}, nil
	}
	first, rest, withinCommit := strings.Cut(string(c), ".")
	position, err := strconv.ParseUint(first, 10, 62)
	place := AuditPlace{Position: int64(position)}
	if withinCommit {
		second, third, _ := strings.Cut(rest, ".")
		uid, uidErr := uuid.Parse(second)
		version, versionErr := strconv.ParseUint(third, 10, 31)
		place.UID, place.Version, err = uid.String(), int(version), errors.Join(err, uidErr, versionErr)
	}
	if err != nil {
		return AuditPlace{}, errNoCursor
	}
	return place, nil
}

// Actors are the names that the query's actor may have in a history.
func (q AuditQuery) Actors() (actors []string) {
	if q.Actor == "" {
		return nil
	}
	for _, credential := range []string{"", "token:", "oidc:", "kubernetes:", "webhook:"} {
		if credential == "" || q.AnyCredential {
			actors = append(actors, credential+q.Actor)
		}
	}
	return actors
}
