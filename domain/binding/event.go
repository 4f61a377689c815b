package binding

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
)

// Event is one request of a webhook, as expressions see it.
type Event struct {
	namespace, discriminator string
	metadata, payload        any
}

// ReadEvent keeps only the headers that spec.OffersHeader allows. An empty body is a payload of nil.
func ReadEvent(namespace, discriminator string, headers map[string][]string, body []byte) (Event, error) {
	payload, err := readPayload(body)
	if err != nil {
		return Event{}, fmt.Errorf("the event is not JSON: %w", err)
	}
	metadata := map[string]any{}
	for name, values := range headers {
		name = strings.ToLower(name)
		if spec.OffersHeader(name) {
			list := make([]any, len(values))
			for i, value := range values {
				list[i] = value
			}
			metadata[name] = list
		}
	}
	return Event{namespace, discriminator, metadata, payload}, nil
}

// variables are one binding's own copy, since some of sprig's functions change a map in place.
func (e Event) variables() expression.Variables {
	return expression.Variables{
		"namespace": expression.Constant(e.namespace), "discriminator": expression.Constant(e.discriminator),
		"metadata": sync.OnceValue(func() any { return copyOf(e.metadata) }),
		"payload":  sync.OnceValue(func() any { return copyOf(e.payload) }),
	}
}

func readPayload(body []byte) (payload any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&payload); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows its first value")
	}
	return payload, nil
}

// copyOf keeps every digit of a whole number, such as an id that a float would round.
func copyOf(value any) any {
	switch value := value.(type) {
	case map[string]any:
		members := make(map[string]any, len(value))
		for key, member := range value {
			members[key] = copyOf(member)
		}
		return members
	case []any:
		elements := make([]any, len(value))
		for i, element := range value {
			elements[i] = copyOf(element)
		}
		return elements
	case json.Number:
		if whole, err := strconv.Atoi(value.String()); err == nil {
			return whole
		} else if fraction, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".eE") {
			return fraction
		}
	}
	return value
}
