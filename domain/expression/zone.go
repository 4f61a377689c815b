package expression

import (
	"time"
	_ "time/tzdata" // An expression must not depend on the zones that an image happens to have.

	"github.com/expr-lang/expr/ast"
)

// zoneName makes the local zone UTC, so that replicas and a laptop's replay agree.
func zoneName(name string) string {
	if name == "Local" {
		return "UTC"
	}
	return name
}

// now is the scope's time, in UTC unless a zone is given.
func (s *Scope) now(zone ...*time.Location) time.Time {
	if len(zone) > 0 {
		return s.Now.In(zone[0])
	}
	return s.Now.UTC()
}

// parseDate is expr-lang's date. Without a zone, that would look offsets and abbreviations up in the machine's.
func parseDate(arguments []any) (any, error) {
	if _, hasZone := arguments[0].(*time.Location); !hasZone {
		arguments = append([]any{time.UTC}, arguments...)
	}
	const zoneAt = 3
	if len(arguments) > zoneAt {
		arguments[zoneAt] = zoneName(arguments[zoneAt].(string))
	}
	return callOriginal("date", arguments)
}

// localIsUTC turns a time's method Local into UTC.
type localIsUTC struct{}

func (localIsUTC) Visit(node *ast.Node) {
	call, isCall := (*node).(*ast.CallNode)
	if !isCall {
		return
	}
	if member, name, isMember := constantMember(call.Callee); isMember && name == "Local" {
		member.Property = &ast.StringNode{Value: "UTC"}
	}
}
