package workflow_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/shim/protocol"
)

var rewrite = flag.Bool("rewrite", false, "write what the scenarios give into their files")

// A scenario is a manifest and then commands, each after "> " and followed by what must come of it:
//
//	submit | exit NODE CODE [result=TEXT | NAME=TEXT]... | run NODE | lose NODE | wait DURATION
//	unseen NODE CODE | restart [DOWNTIME] | stop | terminate | delete | explain | ready NODE
//	suspend | resume | set SELECTOR PHASE [NAME=TEXT]... | retry [SELECTOR | -] [NAME=TEXT]... | collect CODE
//	mend SELECTOR | done SELECTOR [NAME=TEXT]... | latest VERSION [SELECTOR] | as NAME [GROUP]... | because [WORD]...
//
// Documents after the first are stored templates. A submission takes those of version 0 or 1.
//
// Every action is done at once. Pods end only when a command says so.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			parts := strings.Split(string(want), "\n> ")
			d := newDriver(t, parts[0])
			for i, part := range parts[1:] {
				command, _, _ := strings.Cut(part, "\n")
				d.said.Reset()
				d.execute(strings.Fields(command))
				parts[i+1] = command + "\n" + d.said.String()
			}
			d.requireReplays()
			if got := strings.Join(parts, "\n> "); *rewrite {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
			} else {
				assert.Equal(t, string(want), got)
			}
		})
	}
}

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// driver does the caller's duties, on a fake clock.
type driver struct {
	testing.TB
	state   *workflow.State
	submit  workflow.Submit
	now     time.Time
	history []events.Record
	pods    map[string]pod.Observation
	locks   map[string]*lock.State
	cache   map[events.CacheKey]*events.CacheEntry
	// collector is the last pod that was made to delete artifacts.
	collector string
	// user gives the commands, for that reason.
	user   history.Approver
	reason string
	stored []events.PinnedTemplate
	said   strings.Builder
	quiet  bool
}

func newDriver(t testing.TB, manifests string) *driver {
	documents, err := spec.ReadDocuments([]byte(manifests))
	require.NoError(t, err)
	manifest := spec.Workflow{}
	manifest.Metadata.Name = "w"
	require.NoError(t, documents[0].Decode(&manifest.Spec).Err())
	d := &driver{
		TB: t, now: epoch, pods: map[string]pod.Observation{}, stored: make([]events.PinnedTemplate, len(documents)-1),
		state: workflow.New(events.Stream{UID: "0000000", Namespace: "ns", Name: "w"}),
	}
	for i, document := range documents[1:] {
		require.NoError(t, document.Decode(&d.stored[i]).Err())
	}
	pins := d.pin(&manifest, 1)
	d.locks, d.cache = map[string]*lock.State{}, map[events.CacheKey]*events.CacheEntry{}
	d.submit.Event, err = workflow.Admit(manifest, pins, "seed")
	require.NoError(t, err)
	return d
}

// pin takes the last of each stored template that is of that version or an earlier one.
func (d *driver) pin(manifest *spec.Workflow, version int) spec.Pins {
	pins, err := spec.Pin(&manifest.Spec, nil, func(origin events.Origin) (found *events.PinnedTemplate, _ error) {
		for _, stored := range d.stored {
			if stored.Kind == origin.Kind && stored.Name == origin.Name && stored.Version <= version {
				found = &stored
			}
		}
		return found, nil
	})
	require.NoError(d, err)
	require.NoError(d, spec.ValidateWorkflow(manifest, pins.Library).Err())
	return pins
}

func (d *driver) execute(words []string) {
	switch words[0] {
	case "submit":
		d.submit.Actor = d.user.Name
		d.decide(d.submit)
	case "run":
		d.observe(words[1], pod.End{})
	case "exit":
		d.observe(words[1], exit(words[2], words[3:]))
	case "lose":
		name := d.state.Node(words[1]).Pod.Name
		delete(d.pods, name)
		d.decide(workflow.PodMissed{Name: name})
	case "wait":
		until := d.now.Add(d.duration(words[1]))
		for wake := d.nextDecision(); !wake.IsZero() && !wake.After(until); wake = d.nextDecision() {
			d.now = wake
			d.decide()
		}
		d.now = until
	case "unseen":
		seen := d.pods[d.state.Node(words[1]).Pod.Name]
		seen.Started, seen.End = true, exit(words[2], nil)
		d.pods[seen.Name] = seen
	case "restart":
		if len(words) > 1 {
			d.now = d.now.Add(d.duration(words[1]))
		}
		d.state = workflow.New(d.state.Stream)
		for _, record := range d.history {
			d.state.Apply(projections.EntryOf(record).Record())
		}
		d.decide()
	case "stop":
		d.decide(workflow.Shutdown{Strategy: spec.ShutdownStop})
	case "terminate":
		d.decide(workflow.Shutdown{Strategy: spec.ShutdownTerminate})
	case "explain":
		for _, wait := range d.state.Explain(d.now, time.Time{}, d.awaitedLocks()...) {
			d.say(wait.Subject, "waits for", wait.For, map[bool]string{
				false: "until " + wait.At.Sub(epoch).String(),
			}[wait.At.IsZero()])
		}
	default:
		d.operate(words)
	}
}

func (d *driver) duration(text string) time.Duration {
	duration, err := time.ParseDuration(text)
	require.NoError(d, err)
	return duration
}

func exit(code string, outputs []string) pod.End {
	report := protocol.Report{Parameters: map[string]string{}}
	for _, output := range outputs {
		switch name, value, _ := strings.Cut(output, "="); name {
		case "result":
			report.Result = &value
		case "says":
			report.Message = value
		case "saved":
			report.Artifacts = strings.Split(value, ",")
		default:
			report.Parameters[name] = value
		}
	}
	end := pod.End{Phase: events.Succeeded, Exited: true, TerminationMessage: report.Framed()}
	end.ExitCode, _ = strconv.Atoi(code)
	if end.ExitCode != 0 {
		end.Phase, end.Message = events.Failed, "exit code "+code
	}
	return end
}

func (d *driver) observe(node string, end pod.End) {
	require.NotNil(d, d.state.Node(node), "there is no node %s", node)
	require.NotNil(d, d.state.Node(node).Pod, "%s has no pod: %s", node, d.state.Node(node).Message)
	seen := d.pods[d.state.Node(node).Pod.Name]
	seen.Started, seen.End = true, end
	d.pods[seen.Name] = seen
	d.decide(workflow.PodSeen{Observation: seen})
}

// decide goes on until nothing more is owed or due.
func (d *driver) decide(inputs ...workflow.Input) {
	for again := true; again; again = len(inputs) > 0 || d.state.NextWake(d.now).Equal(d.now) {
		d.record(d.state.Decide(d.now, inputs...))
		d.settleLocks()
		inputs = nil
		for _, effect := range d.state.Owed(d.now, 64) {
			if action, err := d.state.Prepare(effect, pod.Settings{}, d.now); err != nil {
				inputs = append(inputs, workflow.EffectFailed{
					Effect: effect, Error: err.Error(), Permanent: true, Final: true,
				})
			} else {
				done := d.perform(action)
				done.Effect = effect
				inputs = append(inputs, done)
			}
		}
	}
}

func (d *driver) record(records []events.Record) {
	for i := 0; !d.quiet && i < len(records); i++ {
		if memoized, is := records[i].Event.(events.OutputsMemoized); is {
			d.cache[memoized.CacheKey] = &events.CacheEntry{CacheEntrySaved: d.state.EntryFor(memoized), SavedAt: d.now}
		}
		d.history = append(d.history, records[i])
		d.describe(records[i].Event)
	}
}

func (d *driver) perform(action workflow.Action) workflow.EffectDone {
	switch e := action.(type) {
	case workflow.CreatePod:
		d.pods[e.Pod.Name] = pod.Observation{Name: e.Pod.Name, UID: "uid", ShowsEnd: pod.Observe(e.Pod).ShowsEnd}
		if main := pod.MainOf(&e.Pod.Spec); pod.IsCollector(e.Pod) {
			d.collector = e.Pod.Name
		} else if len(main.Args) > 0 || len(main.Resources.Limits) > 0 {
			d.say("  pod", strings.Join(main.Args, " "), map[bool]string{
				true: main.Resources.Limits.Memory().String(),
			}[len(main.Resources.Limits) > 0])
		}
		return workflow.EffectDone{Result: workflow.PodSeen{Observation: d.pods[e.Pod.Name]}}
	case workflow.ReadEntrypoint:
		return workflow.EffectDone{Fact: events.EntrypointRead{Image: e.Query.Image, Entrypoint: []string{"work"}}}
	case workflow.CheckPods:
		return workflow.EffectDone{Result: workflow.PodsChecked{Check: e, Found: d.pods}}
	case workflow.StopPod:
		if e.Delete || (e.DeleteUnstarted && !d.pods[e.Pod.Name].Started) {
			delete(d.pods, e.Pod.Name)
		}
		return workflow.EffectDone{Result: workflow.PodSignalled{Pod: e.Pod.Name, Grace: 30 * time.Second}}
	case workflow.LabelPod:
		return workflow.EffectDone{Fact: events.PodLabelled{Pod: e.Pod.Name}}
	case workflow.DeletePod:
		return workflow.EffectDone{Fact: events.PodDeleted{Pod: e.Pod.Name}}
	case workflow.ApplyBudget:
		return workflow.EffectDone{Result: workflow.BudgetApplied{MinAvailable: e.Budget.Spec.MinAvailable.IntValue()}}
	case workflow.DeleteBudget:
		return workflow.EffectDone{Fact: events.PDBDeleted{}}
	case workflow.ReadConfigMap:
		found := &corev1.ConfigMap{Data: map[string]string{"key": "{{workflow.name}}"}}
		found.Labels = map[string]string{"workflows.argoproj.io/configmap-type": map[bool]string{
			true: "Parameter",
		}[e.Question.Name == "labelled"]}
		return workflow.EffectDone{Fact: e.Answer(found)}
	case workflow.ReadRepository:
		operators := spec.RepositoryStore{S3: &spec.S3Repository{S3Bucket: events.S3Bucket{Endpoint: "s3", Bucket: "default"}}}
		return workflow.EffectDone{Fact: e.Answer(nil, operators.Resolved())}
	case workflow.ReadPlugins:
		plugins, skipped := e.Candidates()
		return workflow.EffectDone{Fact: e.Answer(plugins, skipped, nil)}
	case workflow.ReadCache:
		return workflow.EffectDone{Result: workflow.CacheFound{Request: e, Entry: d.cache[e.Key]}}
	case workflow.CreateObject:
		return workflow.EffectDone{Fact: events.ObjectCreated{Kind: string(e.Kind), Name: e.Object.GetName(), UID: "uid"}}
	case workflow.DeleteObject:
		return workflow.EffectDone{Fact: events.ObjectDeleted{Kind: string(e.Object.Kind), Name: e.Object.Name}}
	}
	d.Fatalf("no scenario expects %T", action)
	return workflow.EffectDone{}
}

func (d *driver) say(words ...string) {
	if !d.quiet {
		fmt.Fprintf(&d.said, "%7s %s\n", d.now.Sub(epoch), strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
}

// describe leaves out the bookkeeping that every scenario would repeat.
func (d *driver) describe(event events.Event) {
	var fields struct {
		Node, Message, Reason, Backoff, Name, Problem string
		Removed, Locks                                []string
		Samples                                       []events.Sample
		Artifacts                                     json.RawMessage
		Inputs                                        []events.Parameter
		Outputs                                       events.Outputs
		MinAvailable                                  *int
	}
	require.NoError(d, json.Unmarshal(projections.EntryOf(events.Record{Event: event}).Data, &fields))
	name := events.Name(event)
	routine := strings.Fields("WorkflowSubmitted WorkflowStarted PodCreated PodSignalled ConfigMapRequested PDBTranslated RepositoryRequested RepositoryRead CacheRequested EntrypointRead")
	if slices.Contains(routine, name) || strings.HasSuffix(fields.Node, "]") {
		return
	}
	words := []string{name, fields.Node, fields.Backoff}
	for _, parameter := range append(fields.Inputs, fields.Outputs.Parameters...) {
		words = append(words, parameter.Name+"="+parameter.Value)
	}
	var inputs []events.Artifact
	if name == "NodeStarted" && fields.Artifacts != nil {
		require.NoError(d, json.Unmarshal(fields.Artifacts, &inputs))
	}
	for _, artifact := range append(inputs, fields.Outputs.Artifacts...) {
		where := strings.TrimPrefix(strings.TrimPrefix(artifact.Bucket().String(), "s3"), "://")
		words = append(words, artifact.Name+"@"+where)
	}
	for _, sample := range fields.Samples {
		words = append(words, fmt.Sprint(sample.Name, " ", sample.Labels, " ", sample.Kind, " ", sample.Value))
	}
	words = slices.Concat(words, fields.Removed, fields.Locks)
	if strings.HasPrefix(name, "Object") ||
		name == "MetricsEmitted" {
		words = append(words, fields.Name, fields.Problem)
	}
	if fields.MinAvailable != nil {
		words = append(words, strconv.Itoa(*fields.MinAvailable))
	}
	d.say(append(words, fields.Message, fields.Reason)...)
}
