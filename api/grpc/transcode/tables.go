package transcode

import (
	_ "embed" // For the tables.
	"fmt"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
)

var (
	//go:embed objects.txt
	objectsTable string
	//go:embed methods.txt
	methodsTable string
)

// Methods has every method by its path, as in /workflow.WorkflowService/GetWorkflow.
var Methods = sync.OnceValue(func() map[string]Method { return readTables(objectsTable + methodsTable) })

// tableReader panics at a fault, since the tables are part of the program.
type tableReader struct {
	messages   map[string]*Message
	defined    map[*Message]bool
	kubernetes kubernetesMessages
}

func readTables(text string) map[string]Method {
	r := tableReader{map[string]*Message{}, map[*Message]bool{}, kubernetesMessages{}}
	methods, service := map[string]Method{}, ""
	for line := range strings.Lines(strings.ReplaceAll(text, "\n    ", " ")) {
		line = strings.TrimSpace(line)
		head, fields, _ := strings.Cut(line, ":")
		name, answer, isMethod := strings.Cut(head, " -> ")
		switch {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			service = strings.Trim(line, "[]")
		case isMethod:
			methods["/"+service+"/"+name] = Method{Request: r.define(name, fields), Answer: r.named(answer)}
		default:
			r.define(name, fields)
		}
	}
	for name, message := range r.messages {
		if !r.defined[message] {
			panic(fmt.Sprintf("the tables do not define %s", name))
		}
		message.index()
	}
	for _, message := range r.kubernetes {
		message.index()
	}
	return methods
}

// named may give a message that is defined further down.
func (r tableReader) named(name string) *Message {
	if bare, isKubernetes := strings.CutPrefix(name, kubernetesPrefix); isKubernetes {
		return r.kubernetes.named(bare)
	}
	if r.messages[name] == nil {
		r.messages[name] = &Message{Name: name}
	}
	return r.messages[name]
}

func (r tableReader) define(name, fields string) *Message {
	message := r.named(name)
	r.defined[message] = true
	for entry := range strings.SplitSeq(fields, ",") {
		switch words := strings.Fields(entry); {
		case len(words) == 0:
		case words[0] == "-":
			message.Unnumbered = append(message.Unnumbered, words[1])
		default:
			message.Fields = append(message.Fields, r.field(words))
		}
	}
	return message
}

var shapeMarks = map[string]Shape{"*": Optional, "[]": List, "{}": Map, "+": Inline}

func (r tableReader) field(words []string) *Field {
	field, written := &Field{Number: fieldNumber(words[0]), Name: words[1]}, string(KindString)
	switch {
	case len(words) > 2:
		written = words[2]
	case strings.HasPrefix(words[1], "+"):
		field.Name, written = "", words[1]
	}
	typeName := strings.TrimLeft(written, "*[]{}+")
	field.Shape = shapeMarks[strings.TrimSuffix(written, typeName)]
	switch kind := Kind(typeName); kind {
	case KindString, KindBool, KindInt32, KindInt64, KindUint64, KindBytes, KindJSON:
		field.Kind = kind
	default:
		field.Kind, field.Message = KindMessage, r.named(typeName)
	}
	return field
}

func fieldNumber(text string) protowire.Number {
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		panic(err)
	}
	return protowire.Number(number)
}
