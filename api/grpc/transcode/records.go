package transcode

import (
	"errors"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

var errMalformed = errors.New("is not protobuf")

// record is one value of a field, as the wire has it.
type record struct {
	number   protowire.Number
	wireType protowire.Type
	varint   uint64
	bytes    []byte
}

func (r record) isZero() bool { return r.varint == 0 && len(r.bytes) == 0 }

// records gives those of a message in their order, and ends with an error if it is damaged.
func records(encoded []byte) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for len(encoded) > 0 {
			next, size := readRecord(encoded)
			if size < 0 {
				yield(record{}, errMalformed)
				return
			}
			encoded = encoded[size:]
			if !yield(next, nil) {
				return
			}
		}
	}
}

// readRecord gives a negative size for a damaged one.
func readRecord(encoded []byte) (next record, size int) {
	var tagSize int
	next.number, next.wireType, tagSize = protowire.ConsumeTag(encoded)
	if tagSize < 0 {
		return next, tagSize
	}
	switch value := encoded[tagSize:]; next.wireType {
	case protowire.VarintType:
		next.varint, size = protowire.ConsumeVarint(value)
	case protowire.BytesType:
		next.bytes, size = protowire.ConsumeBytes(value)
	default:
		size = protowire.ConsumeFieldValue(next.number, next.wireType, value)
	}
	if size < 0 {
		return next, size
	}
	return next, tagSize + size
}

// unpacked gives the numbers of a list that has been packed into one record.
func unpacked(packed record) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for rest := packed.bytes; len(rest) > 0; {
			value, size := protowire.ConsumeVarint(rest)
			if size < 0 {
				yield(record{}, errMalformed)
				return
			}
			rest = rest[size:]
			if !yield(record{number: packed.number, wireType: protowire.VarintType, varint: value}, nil) {
				return
			}
		}
	}
}
