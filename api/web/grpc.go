package web

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/shim/protocol"
)

// A gRPC call is answered with 200. Its outcome comes in trailers, or in the headers if there is nothing else.
const (
	grpcContentType  = "application/grpc"
	grpcStatusField  = "Grpc-Status"
	grpcMessageField = "Grpc-Message"
	warningTrailer   = http.TrailerPrefix + "Warning"
	// mostGRPCMessageBytes keeps a message and the warnings within the 4 KiB that nginx takes.
	mostGRPCMessageBytes = 3400
)

// IsGRPC reports whether the request is a gRPC call.
func (c *Call) IsGRPC() bool {
	contentType, _, _ := strings.Cut(c.Header.Get("Content-Type"), ";")
	return contentType == grpcContentType || contentType == grpcContentType+"+proto"
}

// StartGRPC writes the headers of an answer that has messages.
func (c *Call) StartGRPC() {
	c.W.Header().Set("Content-Type", grpcContentType)
	c.W.Header()["Content-Length"] = nil // A proxy could take the last message for the end, and drop the trailers.
	c.W.WriteHeader(http.StatusOK)
}

// EndGRPC ends an answer, with an error or with nil.
func (c *Call) EndGRPC(err *app.Error) {
	header, prefix := c.W.Header(), ""
	hasStarted := header.Get("Content-Type") == grpcContentType
	if hasStarted {
		prefix = http.TrailerPrefix
	}
	header.Set(prefix+grpcStatusField, "0")
	if err != nil {
		header.Set(prefix+grpcStatusField, strconv.Itoa(int(err.Code)))
		room := mostGRPCMessageBytes - len(strings.Join(header["Warning"], ""))
		header.Set(prefix+grpcMessageField, grpcMessage(err.Message, room))
	}
	if !hasStarted {
		delete(header, warningTrailer) // They are about messages that are not sent.
		header.Set("Content-Type", grpcContentType)
		c.W.WriteHeader(http.StatusOK)
	}
}

// grpcMessage escapes all but printable ASCII, and cuts what would not fit.
func grpcMessage(text string, room int) string {
	var escaped []byte
	for _, char := range text {
		if len(escaped) > room {
			return string(escaped) + "... (cut short; REST gives all of it)"
		}
		if char >= ' ' && char <= '~' && char != '%' {
			escaped = append(escaped, byte(char))
			continue
		}
		for _, part := range []byte(string(char)) {
			escaped = fmt.Appendf(escaped, "%%%02X", part)
		}
	}
	return strings.TrimSpace(string(escaped))
}

// WarnAtEnd adds a warning to the trailers, once, while they have room.
func (c *Call) WarnAtEnd(text string) {
	const mostWarnings = 5
	header, warning := c.W.Header(), warningHeader(text)
	if given := header[warningTrailer]; len(given) < mostWarnings && !slices.Contains(given, warning) {
		header[warningTrailer] = append(given, warning)
	}
}

var grpcRead = regexp.MustCompile(`/(Get|List|Watch)\w+$|Logs$`)

// outcomeOf gives a gRPC call the status that its route would have had, and says if a request only reads. A worker's
// call counts as a read, since it polls.
func outcomeOf(r *http.Request, answer http.Header, written int) (status int, isRead bool) {
	code, err := strconv.Atoi(cmp.Or(answer.Get(grpcStatusField), answer.Get(http.TrailerPrefix+grpcStatusField)))
	if err != nil {
		return written, r.Method == http.MethodGet || strings.Contains(r.URL.Path, protocol.WorkerRoute)
	}
	if code != 0 {
		written = statuses[app.Code(code)]
	}
	return written, grpcRead.MatchString(r.URL.Path)
}
