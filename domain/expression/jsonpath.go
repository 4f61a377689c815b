package expression

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/theory/jsonpath"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// maxPathBytes bounds the recursion of the path's parser.
const maxPathBytes = 4096

var hyphenatedMember = regexp.MustCompile(`\.(\w+(?:-\w+)+)`)

// queryJSON gives the one value of a path that can only match one, and otherwise the list of matches.
func queryJSON(document, path string) (any, error) {
	var root any
	// Kubernetes' decoder keeps every digit of a 64-bit integer.
	if err := kjson.Unmarshal([]byte(document), &root); err != nil {
		return nil, fmt.Errorf("jsonpath: the text is not JSON: %w", err)
	}
	if len(path) > maxPathBytes {
		return nil, fmt.Errorf("jsonpath: the path is over the limit of %d bytes", maxPathBytes)
	}
	query, err := jsonpath.Parse(quoteHyphenatedMembers(path))
	if err != nil {
		return nil, err
	}
	// Each segment can multiply the matches, so they are counted as they are found.
	matches := []any{root}
	for _, segment := range query.Query().Segments() {
		var next []any
		for _, match := range matches {
			next = append(next, segment.Select(match, root)...)
			within(len(next), maxListLength)
		}
		matches = next
	}
	if query.Query().Singular() == nil {
		return append([]any{}, matches...), nil
	}
	if len(matches) == 0 {
		return nil, fmt.Errorf("jsonpath: nothing at %s", path)
	}
	return matches[0], nil
}

// quoteHyphenatedMembers turns $.a-b, which Argo takes and RFC 9535 does not, into $["a-b"]. It
// leaves quoted text alone.
func quoteHyphenatedMembers(path string) string {
	end := strings.IndexAny(path, `'"`)
	if end < 0 {
		end = len(path)
	}
	return hyphenatedMember.ReplaceAllString(path[:end], `["$1"]`) + path[end:]
}
