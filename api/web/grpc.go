package web

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wakeline/wakeline/app"
)

// A gRPC call is answered with 200, and its outcome comes in trailers.
const (
	grpcContentType    = "application/grpc"
	grpcStatusTrailer  = http.TrailerPrefix + "Grpc-Status"
	grpcMessageTrailer = http.TrailerPrefix + "Grpc-Message"
	warningTrailer     = http.TrailerPrefix + "Warning"
	// mostGRPCMessageBytes keeps the trailers within the 4 KiB that nginx takes.
	mostGRPCMessageBytes = 3000
)

// IsGRPC reports whether the request is a gRPC call.
func (c *Call) IsGRPC() bool {
	contentType, _, _ := strings.Cut(c.Header.Get("Content-Type"), ";")
	return contentType == grpcContentType || contentType == grpcContentType+"+proto"
}

// StartGRPC writes the headers of an answer, unless it has already.
func (c *Call) StartGRPC() {
	header := c.W.Header()
	if header.Get("Content-Type") == grpcContentType {
		return
	}
	header.Set("Content-Type", grpcContentType)
	header["Content-Length"] = nil // Some clients would take the message's end for the stream's, and miss the trailers.
	c.W.WriteHeader(http.StatusOK)
}

// EndGRPC ends an answer, with an error or with nil.
func (c *Call) EndGRPC(err *app.Error) {
	c.StartGRPC()
	header := c.W.Header()
	if err == nil {
		header.Set(grpcStatusTrailer, "0")
		return
	}
	header.Set(grpcStatusTrailer, strconv.Itoa(int(err.Code)))
	header.Set(grpcMessageTrailer, grpcMessage(err.Message))
}

// grpcMessage escapes all but printable ASCII, and cuts what would not fit.
func grpcMessage(text string) string {
	var escaped []byte
	for _, char := range text {
		if len(escaped) > mostGRPCMessageBytes {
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

// outcomeOf gives a gRPC call the status that its route would have had, and says if a request only reads.
func outcomeOf(r *http.Request, answer http.Header, written int) (status int, isRead bool) {
	code, err := strconv.Atoi(answer.Get(grpcStatusTrailer))
	if err != nil {
		return written, r.Method == http.MethodGet
	}
	if code != 0 {
		written = statuses[app.Code(code)]
	}
	return written, grpcRead.MatchString(r.URL.Path)
}
