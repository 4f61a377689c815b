package protocol

import (
	"encoding/json"
	"time"
)

// Instructions tell the shim of one container what to do around its command.
type Instructions struct {
	// Folder is the container's ContainerFolder.
	Folder string `json:"folder,omitempty"`
	// GraceSeconds is how long the command has from SIGTERM to SIGKILL. The pod may have longer, for its outputs.
	GraceSeconds int64 `json:"grace,omitempty"`
	// Variables are for the command, unless its container has them.
	Variables map[string]string `json:"variables,omitempty"`
	// Template is to be written to TemplatePath, where the installer has not.
	Template json.RawMessage `json:"template,omitempty"`
	// Adopt lists inputs that another user has loaded, for a step that is root to take over.
	Adopt []string `json:"adopt,omitempty"`
	// LargeArguments are files to write first, by their paths.
	LargeArguments map[string]string `json:"largeArguments,omitempty"`

	// MessagePath is the termination message, which is trusted with MessageBytes. A sidecar's shim has none to write.
	MessagePath  string `json:"messagePath,omitempty"`
	MessageBytes int    `json:"messageBytes,omitempty"`
	// LogAsMessage is the policy FallbackToLogsOnError, which the kubelet does not apply once there is a report.
	LogAsMessage bool `json:"logAsMessage,omitempty"`

	CaptureResult bool `json:"captureResult,omitempty"`
	// ResultBytes, unless it is zero, replaces MaxResultBytes.
	ResultBytes int    `json:"resultBytes,omitempty"`
	Files       []File `json:"files,omitempty"`
	// ReportPath, in place of those, is where the command may leave a Report of its outputs.
	ReportPath string `json:"reportPath,omitempty"`
	// LogPath gets a copy of both output streams. ProgressPath is read while the step runs.
	LogPath      string `json:"logPath,omitempty"`
	ProgressPath string `json:"progressPath,omitempty"`

	// UploadURL ends in the pod's name, and takes a report that is too large for the message. Token is good for this pod alone.
	UploadURL string `json:"uploadURL,omitempty"`
	Token     string `json:"token,omitempty"`
	// Announces asks for a Success to be sent.
	Announces bool `json:"announces,omitempty"`

	Member *Member `json:"member,omitempty"`
	Saving *Saving `json:"saving,omitempty"`
}

// Member is a container's part in a containerSet, whose members meet in Folder.
type Member struct {
	Name         string   `json:"name"`
	Folder       string   `json:"folder"`
	Dependencies []string `json:"dependencies,omitempty"`
	// Retries counts the runs after the first.
	Retries   int           `json:"retries,omitempty"`
	RetryWait time.Duration `json:"retryWait,omitempty"`
	// Outlasts is set for the member that reports. It reads the outputs once those have ended.
	Outlasts []string `json:"outlasts,omitempty"`
}

// Saving joins a step's container to the saver: the container that stores its artifacts, and that reports in its
// place if it is killed.
type Saving struct {
	Socket string `json:"socket"`
	// OnVolumes are the outputs that the saver can reach without the step, each by its declared path.
	OnVolumes map[string]string `json:"onVolumes,omitempty"`
	// Restarts says that the kubelet starts the step again when it fails.
	Restarts bool `json:"restarts,omitempty"`
}

// File is an output parameter to read.
type File struct {
	Name    string  `json:"name"`
	Path    string  `json:"path"`
	Default *string `json:"default,omitempty"`
}
