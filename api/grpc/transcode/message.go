// Package transcode turns the protobuf messages of Argo's API into the JSON of its REST API, and back.
//
// Two tables have the field numbers of Argo's types. Those of Kubernetes' types are read from the tags of k8s.io/api.
package transcode

import "google.golang.org/protobuf/encoding/protowire"

// Method is one of a service's.
type Method struct{ Request, Answer *Message }

// Message says how a type is written in both forms.
type Message struct {
	Name   string
	Fields []*Field
	// Unnumbered are the names that only JSON has.
	Unnumbered []string
	// newScalar is set for a type of Kubernetes' that is one value in JSON, such as a time.
	newScalar func() kubernetesScalar
	// byName also has the fields of inline messages, each of which gives the field that holds its message.
	byName map[string]*Field
	// byNumber is as long as the highest number needs.
	byNumber []*Field
}

// Field is one of a message's.
type Field struct {
	Number protowire.Number
	Name   string
	Shape  Shape
	Kind   Kind
	// Message is set for KindMessage.
	Message *Message
	// place is its index among its message's fields.
	place int
}

// Shape is how many values a field has, and where JSON has them.
type Shape int

// The shapes.
const (
	// Plain has one value, and its zero value is the same as none.
	Plain Shape = iota
	// Optional has one value or none.
	Optional
	List
	Map
	// Inline is a message whose fields JSON has among those of its owner.
	Inline
)

// Kind is the type of a field's values, by its name in the tables.
type Kind string

// The kinds.
const (
	KindString  Kind = "string"
	KindBool    Kind = "bool"
	KindInt32   Kind = "int32"
	KindInt64   Kind = "int64"
	KindUint64  Kind = "uint64"
	KindBytes   Kind = "bytes"
	KindJSON    Kind = "json"
	KindMessage Kind = "message"
)

func (k Kind) wireType() protowire.Type {
	switch k {
	case KindBool, KindInt32, KindInt64, KindUint64:
		return protowire.VarintType
	}
	return protowire.BytesType
}

// A map is a list of entries, each with these two fields.
const keyOfEntry, valueOfEntry protowire.Number = 1, 2

// wholeValue is the name of a field that JSON has in place of its message.
const wholeValue = "="

// Wrapped is the field that JSON has in place of the message, if there is one.
func (m *Message) Wrapped() *Field {
	if len(m.Fields) == 1 && m.Fields[0].Name == wholeValue {
		return m.Fields[0]
	}
	return nil
}

// Field finds one by its name in JSON. For one of an inline message, it gives the field that holds that.
func (m *Message) Field(name string) *Field { return m.byName[name] }

func (m *Message) numbered(number protowire.Number) *Field {
	if int(number) >= len(m.byNumber) {
		return nil
	}
	return m.byNumber[number]
}

// index is called once every message has its fields.
func (m *Message) index() {
	if m.byName != nil {
		return
	}
	m.byName = map[string]*Field{}
	for place, field := range m.Fields {
		field.place = place
		for len(m.byNumber) <= int(field.Number) {
			m.byNumber = append(m.byNumber, nil)
		}
		m.byNumber[field.Number] = field
		if field.Shape != Inline {
			m.byName[field.Name] = field
			continue
		}
		field.Message.index()
		for name := range field.Message.byName {
			m.byName[name] = field
		}
	}
}
