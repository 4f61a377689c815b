// Package protocol is what Wakeline and the shim say to each other. The shim is copied into pods,
// so this package imports nothing but the standard library.
package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

// Paths and variables inside a pod.
const (
	// ImagePath is the shim in its own image, and InstalledPath its copy in the shared volume.
	ImagePath     = "/wakeline-shim"
	Folder        = "/.wakeline"
	InstalledPath = Folder + "/wakeline-shim"
	// ScriptFolder is Argo's, since scripts print it and refer to it.
	ScriptFolder = "/argo/staging"
	ScriptPath   = ScriptFolder + "/script"

	// WorkFolder is a volume for what the shim writes.
	WorkFolder   = "/.wakeline-work"
	ProgressPath = WorkFolder + "/progress"

	InstructionsVariable = "WAKELINE_STEP"
	// ScriptVariable carries a large script, in pieces.
	ScriptVariable   = "WAKELINE_SCRIPT"
	ProgressVariable = "ARGO_PROGRESS_FILE"
	// CallbackCAVariable holds, as PEM, the authorities to trust for Instructions.UploadURL.
	CallbackCAVariable = "WAKELINE_CALLBACK_CA"
)

// LogPath is where a container's output is kept until it is saved.
func LogPath(container string) string { return WorkFolder + "/" + container + ".log" }

// What the members of a containerSet leave in their termination messages.
const (
	// Joined is there from the moment at which the others would notice the member's death.
	Joined = "\n"
	// NotJoined is followed by the reason, and DependencyFailed by a member's name.
	NotJoined        = "cannot join the containerSet: "
	DependencyFailed = "not run, since it depends on "
)

const (
	// MaxResultBytes is how much of the end of a step's standard output becomes its result.
	MaxResultBytes = 256 << 10
	// MaxParameterBytes bounds a step's output parameters, taken together.
	MaxParameterBytes = 4 << 20
	// MaxUploadBytes allows for JSON's longest escape of every byte.
	MaxUploadBytes = 6*(MaxResultBytes+MaxParameterBytes) + 1<<20
	// MaxSuccessBytes does the same for a termination message, which has 4 KiB.
	MaxSuccessBytes = 32 << 10
)

// Instructions tell the shim what to capture and where to leave it.
type Instructions struct {
	CaptureResult bool   `json:"captureResult,omitempty"`
	Files         []File `json:"files,omitempty"`
	// MessagePath is the termination message, which is trusted with MessageBytes.
	MessagePath  string `json:"messagePath"`
	MessageBytes int    `json:"messageBytes"`
	// UploadURL takes a report that is larger. Token is good for this pod alone.
	UploadURL string `json:"uploadURL,omitempty"`
	Token     string `json:"token,omitempty"`
	// LogPath gets a copy of both output streams. ProgressPath is read while the step runs.
	LogPath      string  `json:"logPath,omitempty"`
	ProgressPath string  `json:"progressPath,omitempty"`
	Member       *Member `json:"member,omitempty"`
}

// Member is a container's part in a containerSet, whose members meet in Folder.
type Member struct {
	Name         string   `json:"name"`
	Folder       string   `json:"folder"`
	Dependencies []string `json:"dependencies,omitempty"`
	// Retries counts the runs after the first.
	Retries   int           `json:"retries,omitempty"`
	RetryWait time.Duration `json:"retryWait,omitempty"`
	// Reports is set for one member. It reads the outputs once those that it Outlasts have ended.
	Reports  bool     `json:"reports,omitempty"`
	Outlasts []string `json:"outlasts,omitempty"`
}

// File is an output parameter to read.
type File struct {
	Name    string  `json:"name"`
	Path    string  `json:"path"`
	Default *string `json:"default,omitempty"`
}

// Report is what a step produced.
type Report struct {
	Result     *string           `json:"result,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	// Artifacts names the output artifacts and the logs that were saved.
	Artifacts []string `json:"artifacts,omitempty"`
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
