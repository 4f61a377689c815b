package protocol

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxArgumentBytes is what Linux allows one argument, or one variable with its name and the equals sign.
	MaxArgumentBytes = 128<<10 - 1
	// PieceBytes is what one of Wakeline's own variables holds.
	PieceBytes = 100 << 10
)

// PieceName is the variable of one piece of what is too large for the variable of that name.
func PieceName(name string, index int) string { return name + "_" + strconv.Itoa(index) }

// Pack gives content as gzipped, base64 pieces.
func Pack(content []byte) (pieces []string) {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write(content) // A buffer takes everything.
	_ = writer.Close()
	for piece := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, zipped.Bytes()), PieceBytes) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

// Unpack reads what Pack gave.
func Unpack(pieces []string) (io.Reader, error) {
	return gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(strings.Join(pieces, ""))))
}

// Expand does what the kubelet does to commands and variables: $(NAME) if it is defined, and $$ to $.
func Expand(text string, defined map[string]string) string {
	var expanded strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		expanded.WriteString(before)
		if !found {
			return expanded.String()
		}
		end := strings.IndexByte(after, ')')
		if !strings.HasPrefix(after, "(") || end < 0 {
			expanded.WriteByte('$')
			text = strings.TrimPrefix(after, "$")
			continue
		}
		value, isDefined := defined[after[1:end]]
		if !isDefined {
			value = "$" + after[:end+1]
		}
		expanded.WriteString(value)
		text = after[end+1:]
	}
}
