package manual

import (
	"encoding"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

// commentsOfEvents go by a type's name, or by that and a field's.
func commentsOfEvents(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../../events/*.go")
	require.NoError(t, err)
	comments := map[string]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		require.NoError(t, err)
		var declared, owner string
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.GenDecl:
				declared = node.Doc.Text()
			case *ast.TypeSpec:
				owner = node.Name.Name
				comments[owner] = declared + node.Doc.Text()
			case *ast.Field:
				if node.Tag != nil && len(node.Names) > 0 {
					comments[owner+"."+node.Names[0].Name] = node.Doc.Text() + node.Comment.Text()
				}
			}
		}
	}
	return comments
}

// eventTables lists the events, and then the parts that they are made of.
type eventTables struct {
	comments map[string]string
	types    []reflect.Type
}

func (e *eventTables) typeOf(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case t == reflect.TypeFor[json.RawMessage]():
		return "JSON"
	case t == reflect.TypeFor[time.Duration]():
		return "nanoseconds"
	case kind == reflect.Pointer:
		return e.typeOf(t.Elem())
	case kind == reflect.String || t == reflect.TypeFor[[]byte]() || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return "string"
	case kind == reflect.Slice:
		return "list of " + e.typeOf(t.Elem())
	case kind == reflect.Map:
		return "map of " + e.typeOf(t.Elem())
	case kind == reflect.Bool:
		return "boolean"
	case kind != reflect.Struct:
		return "number"
	case t.Name() == "":
		return "object"
	}
	if !slices.Contains(e.types, t) {
		e.types = append(e.types, t)
	}
	return linkTo(t.Name())
}

func (e *eventTables) fieldsOf(t reflect.Type) (rows [][]string) {
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			rows = append(rows, e.fieldsOf(field.Type)...)
		case name != "" && name != "-":
			rows = append(rows, []string{quoted(name), e.typeOf(field.Type), strings.TrimSpace(e.comments[t.Name()+"."+field.Name])})
		}
	}
	return rows
}

func eventsReference(t *testing.T) string {
	page := newPage("Events", "These are the events of [histories](../history.md) and of [the audit](../audit.md). The heading is an event's `type`, and the\n"+
		"fields are those of its `data`. A field that is empty may be left out, and a later release may add events and fields.\n"+
		"`node` is the full name of a node of the workflow. The notes call a field by its name in Go, which starts with a capital.")
	tables := eventTables{comments: commentsOfEvents(t)}
	for _, event := range events.All {
		tables.types = append(tables.types, reflect.TypeOf(event))
	}
	slices.SortFunc(tables.types, func(a, b reflect.Type) int { return strings.Compare(a.Name(), b.Name()) })
	page.paragraph("## Types of event")
	for i := 0; i < len(tables.types); i++ {
		if i == len(events.All) {
			page.paragraph("## Parts of events")
		}
		name := tables.types[i].Name()
		assert.NotEmpty(t, tables.comments[name], "%s has no comment", name)
		page.paragraph("### %s\n\n%s", name, strings.TrimSpace(tables.comments[name]))
		page.table([]string{"Field", "Type", "Note"}, tables.fieldsOf(tables.types[i]))
	}
	return page.String()
}
