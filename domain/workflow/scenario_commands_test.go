package workflow_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// operate does what a user, a daemon or artifactGC's pod would.
func (d *driver) operate(words []string) {
	switch words[0] {
	case "delete":
		d.decide(workflow.Delete{})
	case "ready":
		seen := d.pods[d.state.Node(words[1]).Pod.Name]
		seen.Started, seen.ReadyAt = true, "10.0.0.1"
		d.pods[seen.Name] = seen
		d.decide(workflow.PodSeen{Observation: seen})
	case "collect":
		d.decide(workflow.PodSeen{Observation: pod.Observation{Name: d.collector, End: exit(words[1], nil)}})
	case "suspend":
		d.command(workflow.Suspend{})
	case "resume":
		d.command(workflow.ResumeAll{})
	case "set":
		d.command(workflow.SetNodes{
			Actor: d.user.Name, Groups: d.user.Groups, Message: d.reason,
			Selector: d.selector(words[1]), Phase: events.Phase(strings.Trim(words[2], "-")), Outputs: pairs(words[3:]),
		})
	case "deadline":
		command := workflow.SetDeadline{}
		if len(words) > 1 {
			command.Seconds = new(int64(d.duration(words[1]).Seconds()))
		}
		d.command(command)
	case "redo":
		d.command(workflow.Retry{Restart: []string{d.state.Node(words[1]).ID}})
	case "retry":
		words = append(words, "-")
		d.command(workflow.Retry{Actor: d.user.Name, RestartSuccessful: true, Selector: d.selector(words[1]), Parameters: pairs(words[2:])})
	default:
		d.mend(words)
	}
}

func (d *driver) mend(words []string) {
	switch words[0] {
	case "as":
		d.user = history.Approver{Name: words[1], Groups: words[2:]}
	case "because":
		d.reason = strings.Join(words[1:], " ")
	case "mend":
		d.command(workflow.Mend{Actor: d.user.Name, Selector: d.selector(words[1])})
	case "done":
		done := &workflow.Done{Reason: d.reason, Outputs: pairs(words[2:])}
		d.command(workflow.Mend{Actor: d.user.Name, Groups: d.user.Groups, Selector: d.selector(words[1]), Done: done})
	case "latest":
		version, err := strconv.Atoi(words[1])
		require.NoError(d, err)
		today, err := workflow.Redefine(d.state.Manifest, d.pin(d.state.Manifest, version))
		require.NoError(d, err)
		words = append(words, "-")
		d.command(workflow.Retry{Actor: d.user.Name, Redefinition: today, RestartSuccessful: true, Selector: d.selector(words[2])})
	default:
		d.Fatalf("unknown command %q", words[0])
	}
}

func (d *driver) command(command workflow.Command) {
	if refusal := d.state.Check(command); refusal != nil {
		d.say("refused:", refusal.Error())
	} else {
		d.decide(command)
	}
}

func (d *driver) selector(text string) workflow.Selector {
	selector, err := workflow.ParseSelector(strings.TrimSuffix(text, "-"))
	require.NoError(d, err)
	return selector
}

func pairs(words []string) map[string]string {
	values := map[string]string{}
	for _, word := range words {
		if name, value, isPair := strings.Cut(word, "="); isPair {
			values[name] = value
		}
	}
	return values
}

// lock has a limit of 2 unless it is a mutex.
func (d *driver) lock(name string) *lock.State {
	if d.locks[name] == nil {
		d.locks[name] = lock.New(lock.ParseName(name).Stream())
		d.locks[name].Stored = new(2)
	}
	return d.locks[name]
}

func (d *driver) awaitedLocks() (locks []*lock.State) {
	for _, name := range d.state.AwaitedLocks() {
		locks = append(locks, d.lock(name))
	}
	return locks
}

func (d *driver) settleLocks() {
	for business := d.state.LockBusiness(d.now, true, nil); business != nil; business = d.state.LockBusiness(d.now, true, nil) {
		tx := &lock.Transaction{Now: d.now}
		business.Usable, business.Moved = []string{"ns"}, d.state.AwaitedLocks()
		for _, name := range business.Locks() {
			tx.Add(d.lock(name))
		}
		require.True(d, tx.Confirms(business))
		tx.Enter(business)
		d.record(d.state.Decide(d.now, workflow.LocksAnswered(tx.Answer(business))))
	}
}

// nextDecision is when the caller would decide again by itself.
func (d *driver) nextDecision() time.Time {
	return moment.Earliest(d.state.NextWake(d.now), d.state.NextReminder(d.now))
}

func FuzzSelector(f *testing.F) {
	for _, seed := range []string{"", "name=a,phase!=Failed", "inputs.parameters.x.value==a\\,b", "a=b", "=,"} {
		f.Add(seed)
	}
	finished := newDriver(f, "{entrypoint: a, templates: [{name: a, suspend: {duration: 0}}]}")
	finished.execute([]string{"submit"})
	f.Fuzz(func(t *testing.T, text string) {
		selector, err := workflow.ParseSelector(text)
		if err == nil {
			err = finished.state.Check(workflow.Retry{RestartSuccessful: true, Selector: selector})
		}
		if err != nil {
			require.ErrorAs(t, err, new(*workflow.Refusal))
			require.Less(t, len(err.Error()), 2000)
		}
	})
}
