package expression

import (
	"fmt"
	"slices"
	"strings"

	"github.com/evilmonkeyinc/jsonpath/token"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

const (
	// maxPathBytes bounds the recursion of the path's parser.
	maxPathBytes = 4096
	// What a path pays for each value that it visits, and for each member that it goes through.
	visitBytes, memberBytes = 1 << 10, 64
)

// queryJSON is the function jsonpath. Its library is Argo's too, so results have the same shape and order.
func (m *meter) queryJSON(document, source string) (any, error) {
	m.chargeWork(len(document) * workPerParsedByte)
	var root any
	// Kubernetes' decoder keeps every digit of a 64-bit integer.
	if err := kjson.Unmarshal([]byte(document), &root); err != nil {
		return nil, fmt.Errorf("jsonpath: the text is not JSON: %w", err)
	}
	if len(source) > maxPathBytes {
		return nil, fmt.Errorf("jsonpath: the path is over the limit of %d bytes", maxPathBytes)
	}
	path, err := parsePath(source, m)
	if err != nil {
		return nil, fmt.Errorf("jsonpath: cannot read %s: %w", source, err)
	}
	found, err := path.find(root, root)
	if err != nil {
		return nil, fmt.Errorf("jsonpath: nothing at %s: %w", source, err)
	}
	return found, nil
}

// A jsonPath is a chain of segments, each of which hands what it selects to the next.
type jsonPath []token.Token

// selections are the segments whose result an index picks from, if it follows with nothing in between.
var selections = []string{"filter", "union", "range"}

func parsePath(source string, cost *meter) (path jsonPath, err error) {
	cost.chargeRead(len(source) * len(source)) // The library copies what it has read at each character.
	texts, err := token.Tokenize(source)
	if err != nil {
		return nil, err
	}
	for _, text := range texts {
		if condition, isFilter := strings.CutPrefix(text, "[?"); isFilter && strings.HasSuffix(text, "]") {
			// The library wants parentheses, which RFC 9535 leaves out.
			text = "[?(" + strings.TrimSuffix(condition, "]") + ")]"
		}
		segment, err := token.Parse(text, filterEngine{cost}, nil)
		if err != nil {
			return nil, err
		}
		picks := segment.Type() == "index" && slices.Contains(selections, path[len(path)-1].Type())
		if !picks {
			segment = meteredSegment{segment, cost, strings.Count(text, ",")}
		}
		path = append(path, segment)
	}
	return path, nil
}

func (p jsonPath) find(root, current any) (any, error) { return p[0].Apply(root, current, p[1:]) }

// meteredSegment pays as it goes, since each segment can multiply the matches.
type meteredSegment struct {
	token.Token
	cost *meter
	// commas stand for the length of a union.
	commas int
}

func (s meteredSegment) Apply(root, current any, next []token.Token) (any, error) {
	members, _ := current.(map[string]any)
	s.cost.chargeRead(visitBytes + (len(members)+s.commas)*memberBytes)
	if s.Type() == "recursive" {
		s.cost.chargeRead(weigh(current))
	}
	found, err := s.Token.Apply(root, current, next)
	s.cost.chargeRead(lengthOf(found) * memberBytes)
	return found, err
}
