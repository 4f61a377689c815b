// Package protocol is what Wakeline and the shim say to each other. The shim is copied into pods,
// so this package imports nothing but the standard library.
package protocol

// Version is the installer's first argument. It changes whenever an older shim would misread its instructions, so that
// a stale image fails the step rather than running it wrongly.
const Version = "protocol-2"

// Paths inside a pod.
const (
	// ImagePath is the shim in its own image, and InstalledPath its copy in the shared volume.
	ImagePath     = "/wakeline-shim"
	Folder        = "/.wakeline"
	InstalledPath = Folder + "/wakeline-shim"

	// WorkFolder is a volume for inputs, and for what a pod's shims tell each other.
	WorkFolder  = "/.wakeline-work"
	SaverSocket = WorkFolder + "/outputs.sock"

	// These are Argo's, since steps refer to them.
	ScriptFolder = "/argo/staging"
	ScriptPath   = ScriptFolder + "/script"
	ArgoFolder   = "/var/run/argo"
	ProgressPath = ArgoFolder + "/progress"
	TemplatePath = ArgoFolder + "/template"
)

// ContainerFolder is Argo's place for what concerns one container.
func ContainerFolder(container string) string { return ArgoFolder + "/ctr/" + container }

// LogPath is where a container's output is kept until it is saved.
func LogPath(container string) string { return ContainerFolder(container) + "/combined" }

// Variables inside a pod.
const (
	InstructionsVariable = "WAKELINE_STEP"
	// ScriptVariable and TemplateVariable carry what the installer writes to ScriptPath and TemplatePath.
	ScriptVariable   = "WAKELINE_SCRIPT"
	TemplateVariable = "ARGO_TEMPLATE"
	// CallbackCAVariable holds, as PEM, the authorities to trust for Instructions.UploadURL.
	CallbackCAVariable = "WAKELINE_CALLBACK_CA"
	// MessageBytesVariable, unless it is empty, replaces Instructions.MessageBytes.
	MessageBytesVariable = "WAKELINE_MESSAGE_BYTES"
)

// What a container leaves in its termination message before it has a report.
const (
	// Joined is there from the moment at which the other members of a set, or the saver, would notice its death.
	Joined = "\n"
	// NotJoined is followed by the reason, and DependencyFailed by a member's name.
	NotJoined        = "cannot join the containerSet: "
	DependencyFailed = "not run, since it depends on "
)

const (
	// MaxResultBytes is how much of the end of a step's standard output becomes its result.
	MaxResultBytes = 256 << 10
	// MaxActionResultBytes is for an http or a data template. Argo keeps theirs in an object, which holds 1.5 MiB.
	MaxActionResultBytes = 2 << 20
	// MaxParameterBytes bounds a step's output parameters, taken together.
	MaxParameterBytes = 4 << 20
	// MaxUploadBytes allows for JSON's longest escape of every byte.
	MaxUploadBytes = 6*(MaxActionResultBytes+MaxParameterBytes) + 1<<20
	// MaxMessageBytes is what the kubelet reads of a termination message.
	MaxMessageBytes = 4 << 10
	// MaxSuccessBytes allows for JSON's longest escape of such a message.
	MaxSuccessBytes = 8 * MaxMessageBytes
)
