package transcode

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// deepest is as in a manifest that comes as JSON.
const deepest = 100

// The errors of a request as a whole.
var (
	ErrTooLarge = errors.New("the request is too large")
	errTooDeep  = fmt.Errorf("the manifest is nested more than %d deep", deepest)
)

// ToJSON reads a message whose JSON may have up to limit bytes. A field that the tables lack is an error.
func (m *Message) ToJSON(encoded []byte, limit int) (json.RawMessage, error) {
	w := jsonWriter{limit: limit}
	if err := w.message(m, encoded); err != nil {
		return nil, err
	}
	if len(w.out) > limit {
		return nil, ErrTooLarge
	}
	return w.out, nil
}

// fault is an error in one field.
type fault struct {
	path  string
	cause error
}

func (f *fault) Error() string { return strings.TrimPrefix(f.path, ".") + ": " + f.cause.Error() }

// within adds a step to the front of an error's path.
func within(step string, err error) error {
	if errors.Is(err, ErrTooLarge) || errors.Is(err, errTooDeep) {
		return err
	}
	if inner, hasPath := errors.AsType[*fault](err); hasPath {
		return &fault{step + inner.path, inner.cause}
	}
	return &fault{step, err}
}

type jsonWriter struct {
	out          []byte
	limit, depth int
}

// enclose writes an object or a list. Each member ends with a comma, and the last one's is taken back.
func (w *jsonWriter) enclose(opening, closing byte, members func() error) error {
	if w.depth > deepest {
		return errTooDeep
	}
	w.depth++
	w.out = append(w.out, opening)
	if err := members(); err != nil {
		return err
	}
	if w.out[len(w.out)-1] == ',' {
		w.out = w.out[:len(w.out)-1]
	}
	w.out = append(w.out, closing)
	w.depth--
	return nil
}

func (w *jsonWriter) message(m *Message, encoded []byte) error {
	if m.newScalar != nil {
		return w.scalar(m.newScalar(), encoded)
	}
	wrapped := m.Wrapped()
	if wrapped == nil {
		return w.enclose('{', '}', func() error { return w.members(m, encoded) })
	}
	found, err := firstRecords(m, encoded)
	if err != nil {
		return err
	}
	if found[0].number == 0 {
		found[0].wireType = wrapped.Kind.wireType()
	}
	return w.field(wrapped, found[0], encoded)
}

// firstRecords checks a message's numbers, and gives a record for each of its fields: the zero one if it has none.
func firstRecords(m *Message, encoded []byte) ([]record, error) {
	found := make([]record, len(m.Fields))
	for next, err := range records(encoded) {
		if err != nil {
			return nil, err
		}
		switch field := m.numbered(next.number); {
		case field == nil:
			return nil, unknownField(next.number)
		case found[field.place].number == 0:
			found[field.place] = next
		case field.Shape != List && field.Shape != Map:
			return nil, fmt.Errorf("field number %d is given twice", next.number)
		}
	}
	return found, nil
}

func unknownField(number protowire.Number) error {
	return fmt.Errorf("unknown field number %d; a client that is newer than Wakeline can send JSON, with ARGO_HTTP1=true", number)
}

func (w *jsonWriter) members(m *Message, encoded []byte) error {
	if len(encoded) == 0 {
		return nil
	}
	found, err := firstRecords(m, encoded)
	if err != nil {
		return err
	}
	for place, field := range m.Fields {
		if found[place].number == 0 {
			continue
		}
		if err := w.member(field, found[place], encoded); err != nil {
			return err
		}
	}
	return nil
}

var errWrongType = errors.New("has a value of another type")

func (w *jsonWriter) member(field *Field, first record, owner []byte) error {
	if field.Shape == Inline {
		if first.wireType != protowire.BytesType {
			return fmt.Errorf("field number %d %w", field.Number, errWrongType)
		}
		return w.members(field.Message, first.bytes)
	}
	start := len(w.out)
	w.out = append(append(append(w.out, '"'), field.Name...), `":`...)
	valueStart := len(w.out)
	if err := w.field(field, first, owner); err != nil {
		return within("."+field.Name, err)
	}
	if field.Shape == Plain && (first.isZero() || string(w.out[valueStart:]) == "{}") {
		w.out = w.out[:start]
	} else {
		w.out = append(w.out, ',')
	}
	return nil
}

// field writes a field's value. The records of a list or a map may be anywhere in the message that owns it.
func (w *jsonWriter) field(field *Field, first record, owner []byte) error {
	switch field.Shape {
	case List:
		return w.enclose('[', ']', func() error { return w.elements(field, owner) })
	case Map:
		return w.enclose('{', '}', func() error { return w.entries(field, owner) })
	}
	return w.value(field, first)
}

func (w *jsonWriter) elements(field *Field, owner []byte) error {
	index := 0
	write := func(element record, err error) error {
		if err == nil {
			err = w.value(field, element)
		}
		if err != nil {
			return within(fmt.Sprintf("[%d]", index), err)
		}
		w.out = append(w.out, ',')
		index++
		return nil
	}
	for next, err := range records(owner) {
		switch {
		case next.number != field.Number:
		case next.wireType == protowire.BytesType && field.Kind.wireType() == protowire.VarintType:
			for element, err := range unpacked(next) {
				if err := write(element, err); err != nil {
					return err
				}
			}
		default:
			if err := write(next, err); err != nil {
				return err
			}
		}
	}
	return nil
}

var entryMessage = func() *Message {
	entry := &Message{Fields: []*Field{{Number: keyOfEntry, Name: "key", Kind: KindString}, {Number: valueOfEntry, Name: "value"}}}
	entry.index()
	return entry
}()

func (w *jsonWriter) entries(field *Field, owner []byte) error {
	for next := range records(owner) { // They have been checked.
		if next.number != field.Number {
			continue
		}
		if next.wireType != protowire.BytesType {
			return errWrongType
		}
		found, err := firstRecords(entryMessage, next.bytes)
		if err != nil {
			return err
		}
		key, value := found[0], found[1]
		if key.number == 0 {
			key.wireType = protowire.BytesType
		}
		if value.number == 0 {
			value.wireType = field.Kind.wireType()
		}
		if err := w.value(entryMessage.Fields[0], key); err != nil {
			return err
		}
		w.out = append(w.out, ':')
		if err := w.value(field, value); err != nil {
			return within(fmt.Sprintf("[%.60s]", key.bytes), err)
		}
		w.out = append(w.out, ',')
	}
	return nil
}

func (w *jsonWriter) value(field *Field, given record) error {
	if len(w.out) > w.limit {
		return ErrTooLarge
	}
	if given.wireType != field.Kind.wireType() {
		return errWrongType
	}
	switch field.Kind {
	case KindString:
		return w.text(given.bytes)
	case KindBool:
		w.out = strconv.AppendBool(w.out, given.varint != 0)
	case KindInt32, KindInt64:
		w.out = strconv.AppendInt(w.out, int64(given.varint), 10)
	case KindUint64:
		w.out = strconv.AppendUint(w.out, given.varint, 10)
	case KindBytes:
		w.out = append(base64.StdEncoding.AppendEncode(append(w.out, '"'), given.bytes), '"')
	case KindJSON:
		return w.embedded(given.bytes)
	case KindMessage:
		return w.message(field.Message, given.bytes)
	}
	return nil
}

// text escapes no more than it must, so that a script is as near to the limit as its author would think.
func (w *jsonWriter) text(content []byte) error {
	if !utf8.Valid(content) {
		return errors.New("is not UTF-8")
	}
	w.out = append(w.out, '"')
	for _, char := range content {
		switch {
		case len(w.out) > w.limit:
			return ErrTooLarge
		case char == '"' || char == '\\':
			w.out = append(w.out, '\\', char)
		case char == '\n':
			w.out = append(w.out, `\n`...)
		case char == '\t':
			w.out = append(w.out, `\t`...)
		case char < ' ':
			w.out = fmt.Appendf(w.out, `\u%04x`, char)
		default:
			w.out = append(w.out, char)
		}
	}
	w.out = append(w.out, '"')
	return nil
}

// embedded takes only one whole value, which therefore cannot add to the JSON around it.
func (w *jsonWriter) embedded(content []byte) error {
	switch {
	case len(content) == 0:
		w.out = append(w.out, "null"...)
	case json.Valid(content):
		w.out = append(w.out, content...)
	default:
		return errors.New("is not JSON")
	}
	return nil
}

func (w *jsonWriter) scalar(value kubernetesScalar, encoded []byte) error {
	if err := value.Unmarshal(encoded); err != nil {
		return err
	}
	// A number that the type does not write again is one that it has passed over.
	again, err := value.Marshal()
	if err != nil {
		return err
	}
	var known []protowire.Number
	for next := range records(again) {
		known = append(known, next.number)
	}
	for next := range records(encoded) {
		if !slices.Contains(known, next.number) {
			return unknownField(next.number)
		}
	}
	content, err := value.MarshalJSON()
	if err != nil {
		return err
	}
	return w.embedded(content)
}
