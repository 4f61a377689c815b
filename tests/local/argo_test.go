package local

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// argoUser has Argo's own CLI, and a Wakeline behind it.
type argoUser struct {
	machine
	program string
	// settings are the variables that choose its protocol.
	settings []string
}

// The CLI speaks gRPC unless it is told otherwise.
var (
	byGRPC  = []string{"ARGO_SECURE=false"}
	byHTTP1 = []string{"ARGO_SECURE=false", "ARGO_HTTP1=true"}
)

func startArgo(t *testing.T, settings []string) argoUser {
	program := fromEnvironment(t, "ARGO_CLI")
	return argoUser{program: program, machine: startDev(t), settings: settings}
}

func TestTheArgoCLIDoesTheSameByBothProtocols(t *testing.T) {
	for name, commands := range map[string]func(argoUser){
		"submit and read": argoSubmitsAndReads, "operate": argoOperates, "templates and crons": argoManagesTemplatesAndCrons,
		"archive": argoUsesTheArchive, "artifacts": argoCopiesArtifacts,
	} {
		for protocol, settings := range map[string][]string{"gRPC": byGRPC, "HTTP1": byHTTP1} {
			t.Run(name+"/"+protocol, func(t *testing.T) { commands(startArgo(t, settings)) })
		}
	}
}

func (a argoUser) attempt(line string) (string, error) {
	ctx, cancel := context.WithTimeout(a.t.Context(), harness.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, a.program, strings.Fields(line)...)
	_, address, _ := strings.Cut(a.Client.Server, "://")
	command.Env = append([]string{
		"ARGO_SERVER=" + address, "ARGO_NAMESPACE=default", "ARGO_TOKEN=Bearer " + a.Token, "KUBECONFIG=/dev/null", "HOME=" + a.dataDir,
	}, a.settings...)
	said, err := command.CombinedOutput()
	return string(said), err
}

// says runs a command that must succeed, and print what matches the pattern.
func (a argoUser) says(line, pattern string) string {
	a.t.Helper()
	said, err := a.attempt(line)
	assert.NoError(a.t, err, "argo %s: %s", line, said)
	assert.Regexp(a.t, pattern, said, "argo %s", line)
	return said
}

func (a argoUser) fails(line, pattern string) {
	a.t.Helper()
	said, err := a.attempt(line)
	assert.Error(a.t, err, "argo %s: %s", line, said)
	assert.Regexp(a.t, pattern, said, "argo %s", line)
}

func (a argoUser) file(manifest string) string {
	return fileOf(a.t, "---\n"+strings.Replace(manifest, "{", "{apiVersion: argoproj.io/v1alpha1, ", 1))
}

func argoSubmitsAndReads(a argoUser) {
	const diamond = examples + "diamond.yaml"
	a.says("version", "argo-server: ")
	a.says("lint "+diamond, "no linting errors")
	a.fails("lint "+a.file("{kind: Workflow, metadata: {name: a}, spec: {entrypoint: missing}}"), "missing")
	dryRun := a.says("submit --dry-run -o yaml "+diamond, "entrypoint: main")
	// Argo's protobuf has no field for the kind.
	assert.Equal(a.t, slices.Equal(a.settings, byHTTP1), strings.Contains(dryRun, "kind: Workflow"))
	a.says("submit --server-dry-run -o json "+diamond, `"uid"`)
	a.says("list", "No workflows found")
	a.says("submit --name one -p text=abc -l team=a --priority 3 --log "+diamond, "1 words, 3 bytes")
	a.says("submit --generate-name two- --watch "+diamond, `Status:\s+Succeeded`)
	a.fails("submit --wait "+a.file(onePod("bad", "", "echo first; echo second; false")), "bad Failed")
	a.fails("submit --name one "+diamond, "already exists")
	for line, pattern := range map[string]string{
		"get one": `(?s)Succeeded.*STEP.* one .*(├─.*){3}└─`, "get one --no-color": `─\S+ report `,
		"get @latest -o name": "^bad\n$", "get one -o json": `"nodes"`, "get one -o wide": "report",
		"get one --status Succeeded": "report", "get one --node-field-selector displayName=report": "report",
		"list -o name": "^bad\ntwo-.*\none\n$", "list -A --chunk-size 1 -o wide": `(?s)bad.*two-.*one.*text=abc`, "list --running": "No workflows",
		"list -o name --status Failed": "^bad\n$", "list -o name -l team=a --completed --since 1h": "^one\n$", "list -o name --prefix tw": "^two-.*\n$",
		"list -o name --field-selector metadata.name=one": "^one\n$", "list --older 1h": "No workflows", "list -o yaml": "nodes:",
		"wait one": "one Succeeded", "watch one": "Succeeded",
		"logs bad --no-color": "^bad: first\nbad: second\n$", "logs bad bad --no-color --tail 1 -f": "^bad: second\n$",
		"logs bad --no-color --grep ^f --timestamps --since 1h": `^bad: 20\S+ first\n$`, "logs bad --since-time 2099-01-01T00:00:00Z": "^$",
		"logs bad -c main -l workflows.argoproj.io/workflow=bad": "second", "logs bad -l a=b": "^$",
	} {
		a.says(line, pattern)
	}
	a.fails("get missing", "not found")
	a.says("delete one --dry-run", "dry-run")
	a.says("delete -l team=a", "'one' deleted")
	a.says("delete --status Failed --completed --force", "'bad' deleted")
	a.says("delete --all", "'two-.*' deleted")
	a.says("list", "No workflows found")
}

func argoOperates(a argoUser) {
	a.says("submit "+examples+"approval.yaml -l team=a", "release")
	a.Until(workflows, "release", harness.Has[events.NodeStarted](3))
	a.says("suspend release", "suspended")
	a.says("node set release --output-parameter target=staging --node-field-selector displayName=approve", "values set")
	a.says("resume release", "resumed")
	a.says("logs release -f", "deploying to staging")
	a.says("resubmit -l team=a -o name", "^release-")
	a.says("list --resubmitted -o name", "^release-")
	a.says("terminate @latest", "terminated")
	a.says("submit "+a.file(gate("gate", "arguments: {parameters: [{name: a, value: a}]},")), "gate")
	a.Until(workflows, "gate", harness.Has[events.NodeStarted](1))
	a.says("stop gate --message enough", "stopped")
	a.fails("wait gate", "gate Failed")
	a.says("retry gate -p a=b", `Status:\s+Running`)
	a.says("stop gate --node-field-selector name=gate", "stopped")
	a.says("resubmit gate --memoized -o name", "^gate-")
	a.says("retry --field-selector metadata.name=gate --restart-successful --node-field-selector name=gate", "gate")
	a.says("resume gate --node-field-selector name=gate", "resumed")
	a.says("wait gate", "gate Succeeded")

	a.says("sync create k --type database --limit 2", "Limit: 2")
	a.says("sync update k --type database --limit 3", "Limit: 3")
	a.says("sync get k --type database", "Limit: 3")
	a.says("sync delete k --type database", "deleted")
	a.fails("sync get k --type configmap --cm-name limits", "kubectl")
}

func argoManagesTemplatesAndCrons(a argoUser) {
	const quick = `{entrypoint: main, templates: [{name: main, container: {image: a, command: [echo, ran]}}]}`
	for command, kind := range map[string]string{"template": "WorkflowTemplate", "cluster-template": "ClusterWorkflowTemplate", "cron": "CronWorkflow"} {
		body := quick
		if command == "cron" {
			body = `{schedules: ["0 0 * * *"], suspend: true, workflowSpec: ` + quick + "}"
		}
		file := a.file(fmt.Sprintf("{kind: %s, metadata: {name: stored, labels: {a: b}}, spec: %s}", kind, body))
		a.says(command+" lint "+file, "no linting errors")
		a.says(command+" create "+file, "stored")
		a.says(command+" update "+file, "stored")
		a.says(command+" list", "stored")
		a.says(command+" get stored -o yaml", "entrypoint: main")
		a.says("submit --log --from "+strings.ToLower(kind)+"/stored", "ran")
		a.says("submit --server-dry-run -o yaml --name dry --from "+strings.ToLower(kind)+"/stored", "name: dry")
		if command == "cron" {
			a.says("cron resume stored", "resumed")
			a.says("cron suspend stored", "suspended")
			a.says("cron backfill stored --name old --start 2020-01-01 --end 2020-01-03 --format 2006-01-02", "stored-backfill-old-")
			runs := a.says("list -o wide -l workflows.argoproj.io/backfill=stored", "cronScheduleTime=2020-01-02")
			assert.Contains(a.t, runs, "cronScheduleTime=2020-01-03")
			a.says("wait @latest", "Succeeded")
			a.says("cron list -A -l a=b -o wide", "stored")
		}
		a.says(command+" delete --all", "")
		a.fails(command+" get stored", "not found")
	}
	a.fails("get dry", "not found")
}

// inArchive is how the CLI names a workflow in its archive commands. Before 4.1 they take only a UID.
func (a argoUser) inArchive(workflow metav1.ObjectMeta) string {
	if version, _ := a.attempt("version --short"); strings.Contains(version, "argo: v4.0.") {
		return string(workflow.UID)
	}
	return workflow.Name
}

func argoUsesTheArchive(a argoUser) {
	waiting := a.inArchive(a.Apply(gate("waiting", "")).Metadata)
	kept := a.inArchive(a.Apply(onePod("kept", "", "true")).Metadata)
	a.Finish("kept")
	created := a.Apply(onePod("gone", "ttlStrategy: {secondsAfterFailure: 0}, arguments: {parameters: [{name: code, value: '1'}]},",
		"echo said; exit {{workflow.parameters.code}}")).Metadata
	gone, uid := a.inArchive(created), string(created.UID)
	a.Until(workflows, "gone", harness.Has[events.PodDeleted](1))
	a.says("archive list --chunk-size 1 -o name", "^gone\nkept\n$")
	a.says("archive list -o wide -l workflows.argoproj.io/phase=Failed", "gone.*"+uid)
	a.says("archive get "+gone, `Status:\s+Failed`)
	a.says("archive get -o yaml "+uid, "nodes:")
	a.fails("archive get "+waiting, "not found")
	a.says("archive list-label-keys", "workflows.argoproj.io/phase")
	a.says("archive list-label-values -l workflows.argoproj.io/phase", "Failed")
	a.says("get gone", "Failed")
	a.says("logs gone", "said")
	a.fails("archive delete "+gone, "wakeline purge")
	a.fails("archive retry "+kept, "argo retry kept")
	a.says("archive resubmit --wait "+kept, "kept-.* Succeeded")
	a.says("archive retry -p code=0 --wait "+uid, "gone Succeeded")
	a.says("archive resubmit -l workflows.argoproj.io/phase=Failed --memoized", `Name:\s+gone-`)
}

func argoCopiesArtifacts(a argoUser) {
	folder := a.t.TempDir()
	a.says("submit --wait "+a.file(`{kind: Workflow, metadata: {name: a}, spec: {entrypoint: main, templates: [{name: main,
  container: {image: a, command: [sh, -c, "echo text >/tmp/out"]}, outputs: {artifacts: [{name: out, path: /tmp/out, archive: {none: {}}}]}}]}}`), "Succeeded")
	a.says("cp a "+folder+" --artifact-name out --path {artifactName}", "Created")
	copied, err := fs.ReadFile(os.DirFS(folder), filepath.Join("out", "out"))
	require.NoError(a.t, err)
	assert.Equal(a.t, "text\n", string(copied))
}
