package transcode

import (
	"encoding/base64"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protowire"
)

// Encoded is a message as protobuf.
type Encoded struct {
	Bytes []byte
	// Lost names the fields, as in Template.name, that JSON had and that have no number or would not fit their type.
	// Those that the tables list as having no number are not among them.
	Lost []string
}

// FromJSON writes a message. The JSON must be valid.
func (m *Message) FromJSON(document []byte) Encoded {
	w := protobufWriter{out: make([]byte, 0, len(document)*2/3)}
	if !w.message(m, gjson.ParseBytes(document)) {
		w.lose(m, "*")
	}
	return Encoded{w.out, w.lost}
}

// protobufWriter's methods that give a bool report whether the value had the type. If not, they have written nothing.
type protobufWriter struct {
	out  []byte
	lost []string
}

func (w *protobufWriter) lose(m *Message, field string) {
	const mostNamed = 20
	if name := m.Name + "." + field; len(w.lost) < mostNamed && !slices.Contains(w.lost, name) {
		w.lost = append(w.lost, name)
	}
}

func (w *protobufWriter) message(m *Message, value gjson.Result) bool {
	switch wrapped := m.Wrapped(); {
	case m.Name == kubernetesTime && value.Type == gjson.String:
		return w.time(value.Str)
	case m.newScalar != nil:
		return w.scalar(m.newScalar(), value)
	case wrapped != nil:
		return w.field(wrapped, value)
	case value.IsObject():
		w.members(m, value, false)
		return true
	}
	return value.Type == gjson.Null
}

// members writes an object's fields. An inline message shares the object with its owner, and takes only its own.
func (w *protobufWriter) members(m *Message, object gjson.Result, isInline bool) {
	var inlines []*Field
	object.ForEach(func(key, value gjson.Result) bool {
		switch field := m.byName[key.Str]; {
		case value.Type == gjson.Null:
		case field == nil:
			if !isInline && !slices.Contains(m.Unnumbered, key.Str) {
				w.lose(m, key.Str)
			}
		case field.Shape == Inline:
			if !slices.Contains(inlines, field) {
				inlines = append(inlines, field)
			}
		case !w.field(field, value):
			w.lose(m, key.Str)
		}
		return true
	})
	for _, field := range inlines {
		start := w.open(field.Number)
		w.members(field.Message, object, true)
		w.close(start)
	}
}

func (w *protobufWriter) field(field *Field, value gjson.Result) bool {
	start, fits := len(w.out), true
	switch {
	case field.Shape == List && value.IsArray():
		value.ForEach(func(_, element gjson.Result) bool {
			fits = w.value(field, field.Number, element)
			return fits
		})
	case field.Shape == Map && value.IsObject():
		value.ForEach(func(key, member gjson.Result) bool {
			entry := w.open(field.Number)
			w.out = AppendText(w.out, keyOfEntry, key.Str)
			fits = w.value(field, valueOfEntry, member)
			w.close(entry)
			return fits
		})
	case field.Shape == List || field.Shape == Map:
		fits = value.Type == gjson.Null
	default:
		fits = w.value(field, field.Number, value)
	}
	if !fits {
		w.out = w.out[:start]
	}
	return fits
}

// value may leave half a record if it does not fit, which field takes back.
func (w *protobufWriter) value(field *Field, number protowire.Number, value gjson.Result) bool {
	switch field.Kind {
	case KindString:
		w.out = AppendText(w.out, number, value.String())
		return value.Type != gjson.JSON
	case KindJSON:
		w.out = AppendText(w.out, number, value.Raw)
		return true
	case KindBytes:
		content, err := base64.StdEncoding.DecodeString(value.Str)
		w.out = AppendText(w.out, number, string(content))
		return err == nil && value.Type == gjson.String
	case KindMessage:
		start := w.open(number)
		fits := w.message(field.Message, value)
		w.close(start)
		return fits
	}
	varint, fits := varintOf(field.Kind, value)
	w.out = appendVarint(w.out, number, varint)
	return fits
}

func varintOf(kind Kind, value gjson.Result) (varint uint64, fits bool) {
	switch kind {
	case KindBool:
		return protowire.EncodeBool(value.Bool()), value.IsBool()
	case KindUint64:
		number, err := strconv.ParseUint(value.Raw, 10, 64)
		return number, err == nil
	case KindInt32:
		number, err := strconv.ParseInt(value.Raw, 10, 32)
		return uint64(number), err == nil
	}
	number, err := strconv.ParseInt(value.Raw, 10, 64)
	return uint64(number), err == nil
}

func (w *protobufWriter) scalar(scalar kubernetesScalar, value gjson.Result) bool {
	if err := scalar.UnmarshalJSON([]byte(value.Raw)); err != nil {
		return false
	}
	encoded, err := scalar.Marshal()
	w.out = append(w.out, encoded...)
	return err == nil
}

// time is scalar without its reflection, which would take a quarter of the time of a workflow's nodes.
func (w *protobufWriter) time(text string) bool {
	const secondsField, nanosField = 1, 2
	parsed, err := time.Parse(time.RFC3339, text)
	if err == nil && !parsed.IsZero() {
		w.out = appendVarint(appendVarint(w.out, secondsField, uint64(parsed.Unix())), nanosField, 0)
	}
	return err == nil
}

// open starts a record whose length is not known yet, with room for one below 128.
func (w *protobufWriter) open(number protowire.Number) (start int) {
	w.out = append(protowire.AppendTag(w.out, number, protowire.BytesType), 0)
	return len(w.out)
}

func (w *protobufWriter) close(start int) {
	length := len(w.out) - start
	if more := protowire.SizeVarint(uint64(length)) - 1; more > 0 {
		w.out = append(w.out, make([]byte, more)...)
		copy(w.out[start+more:], w.out[start:start+length])
	}
	protowire.AppendVarint(w.out[:start-1], uint64(length))
}

func appendVarint(out []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(out, number, protowire.VarintType), value)
}

// AppendText adds a field that is text.
func AppendText(out []byte, number protowire.Number, text string) []byte {
	return protowire.AppendString(protowire.AppendTag(out, number, protowire.BytesType), text)
}

// AppendStart adds what comes before a field that is a message of that length, which need not be copied then.
func AppendStart(out []byte, number protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(out, number, protowire.BytesType), uint64(length))
}
