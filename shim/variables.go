package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/wakeline/wakeline/shim/protocol"
)

// ErrNotSent says that a container has neither a variable nor its pieces.
var ErrNotSent = errors.New("is not set")

// Receive reads the JSON in a variable, or in its pieces, and keeps it from the step.
func Receive(name string, into any) error {
	content, err := takeVariable(name)
	if err == nil {
		err = json.NewDecoder(content).Decode(into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func takeVariable(name string) (io.Reader, error) {
	if whole, isSet := os.LookupEnv(name); isSet {
		return strings.NewReader(whole), os.Unsetenv(name)
	}
	var pieces []string
	for {
		variable := protocol.PieceName(name, len(pieces))
		piece, isSet := os.LookupEnv(variable)
		if !isSet {
			break
		}
		if err := os.Unsetenv(variable); err != nil {
			return nil, err
		}
		pieces = append(pieces, piece)
	}
	if len(pieces) == 0 {
		return nil, ErrNotSent
	}
	return protocol.Unpack(pieces)
}
