package web

import (
	"fmt"
	"strings"
	"unicode"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/wakeline/wakeline/domain/spec"
)

// nginx gives up on an answer whose headers are over 4 KiB.
const (
	mostWarningBytes     = 400
	mostWarningsBytes    = 2500
	miscellaneousWarning = 299
)

// warningHeaders writes the warnings of a manifest as Kubernetes does.
func warningHeaders(warnings spec.Faults) (headers []string) {
	room := mostWarningsBytes
	for i, warning := range warnings {
		header := warningHeader(warning.String())
		room -= len("Warning: \r\n") + len(header)
		if room < 0 {
			return append(headers, warningHeader(fmt.Sprintf("and %d more, which `wakeline lint` lists", len(warnings)-i)))
		}
		headers = append(headers, header)
	}
	return headers
}

// warningHeader makes one line of text of whatever a user wrote.
func warningHeader(text string) string {
	if len(text) > mostWarningBytes {
		text = strings.ToValidUTF8(text[:mostWarningBytes], "") + "..."
	}
	text = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
	header, _ := utilnet.NewWarningHeader(miscellaneousWarning, "-", text) // It refuses only what is not printable.
	return header
}
