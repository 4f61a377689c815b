package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

// Report is what a step produced.
type Report struct {
	Result     *string           `json:"result,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	// Artifacts names the output artifacts and the logs that were saved.
	Artifacts []string `json:"artifacts,omitempty"`
	// Checksums are theirs, in the same order. Some or all may be missing.
	Checksums []*Checksum `json:"sums,omitempty"`
	// Progress is the last N/M that the step wrote. An Interim report has nothing else, and comes while the step runs.
	Progress string `json:"progress,omitempty"`
	Interim  bool   `json:"interim,omitempty"`
	// Problem says why an output is missing.
	Problem string `json:"problem,omitempty"`
	// Message is what the step itself wrote as its termination message.
	Message string `json:"message,omitempty"`
	// Interrupted says that the container was told to end before its command had, so that its exit code proves nothing.
	Interrupted bool `json:"interrupted,omitempty"`
	// Uploaded says that Wakeline has accepted the outputs, so that they are not here.
	Uploaded bool `json:"uploaded,omitempty"`
}

// Checksum says what was stored. Its JSON is short, since it travels in the termination message.
type Checksum struct {
	Size   int64  `json:"n"`
	SHA256 []byte `json:"h,omitempty"`
}

// SuccessRoute follows Instructions.UploadURL, and takes a Success.
const SuccessRoute = "/success"

// Success is what the kubelet is about to say of a container that exits with 0. It may be lost.
type Success struct {
	StartedAt  time.Time `json:"startedAt"`
	FinishedAt time.Time `json:"finishedAt"`
	// Message is the termination message.
	Message string `json:"message"`
}

const messagePrefix = "wakeline/1 "

// ErrNoReport is a termination message that the shim did not write.
var ErrNoReport = errors.New("the step left no report of its outputs")

// Framed gives the report with its length and checksum, because the kubelet cuts long messages silently.
func (r Report) Framed() string {
	body, _ := json.Marshal(r) // Strings always encode.
	return frame(string(body))
}

func frame(body string) string {
	return fmt.Sprintf("%s%d %08x %s", messagePrefix, len(body), crc32.ChecksumIEEE([]byte(body)), body)
}

// ParseMessage reads what Framed wrote.
func ParseMessage(message string) (Report, error) {
	start := strings.Index(message, messagePrefix)
	if start < 0 {
		return Report{}, ErrNoReport
	}
	fields := strings.SplitN(message[start:], " ", 4)
	if len(fields) < 4 || frame(fields[3]) != message[start:] {
		return Report{}, errors.New("the kubelet cut the step's report of its outputs short")
	}
	var report Report
	err := json.Unmarshal([]byte(fields[3]), &report)
	return report, err
}
