package workflow

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const messageMaxDuration = "Max duration limit exceeded"

func (d *decision) advanceRetry(n *Node) {
	last, next := n.lastChild(), len(n.Children)
	switch {
	case n.unfinished > 0:
	case last != nil && last.Phase == events.Succeeded:
		d.end(events.Succeeded, events.NodeEnd{Node: n.Name})
	case d.cutOff(n).given() && last == nil:
		d.fail(n, d.cutOff(n))
	case d.cutOff(n).given():
		d.giveUp(n, last.Phase, d.cutOff(n).message, d.cutOff(n))
	case n.retry.scheduled < next:
		d.scheduleRetry(n)
	case n.retry.dueAt.After(d.now):
	case !n.retry.dueAt.IsZero():
		d.Emit(events.BackoffElapsed{Node: n.Name, Attempt: next})
	case d.mayStartIn(n):
		d.startAttempt(n)
	}
}

// attemptArguments are what a Retry node passes to each attempt.
func attemptArguments(n *Node) arguments {
	given := arguments{textsByName(n.Inputs), artifactsByName(n.InputArtifacts)}
	for _, name := range n.retry.perAttempt {
		if artifact, isArtifact := strings.CutPrefix(name, perAttemptArtifact); isArtifact {
			delete(given.artifacts, artifact)
		} else {
			delete(given.parameters, name)
		}
	}
	return given
}

func (d *decision) startAttempt(n *Node) {
	place := d.place(fmt.Sprintf("%s(%d)", n.Name, len(n.Children)), n, "")
	if err := d.start(place, n.routine, attemptArguments(n)); err != nil {
		d.reject(place, err)
	}
}

// scheduleRetry asks every reason not to go on before it asks for a wait, so that no backoff follows
// the last attempt.
func (d *decision) scheduleRetry(n *Node) {
	last, failures := n.lastChild(), len(n.Children)
	scope := d.afterAttemptScope(n)
	rules, err := d.retryRules(n, scope)
	wanted := true
	if err == nil && rules.Expression != "" && !last.Final {
		if wanted, err = scope.EvaluateBool(rules.Expression); err != nil {
			err = fmt.Errorf("retryStrategy.expression: %w", err)
		}
	}
	wait := rules.Backoff(failures)
	dueAt, closesAt := last.FinishedAt.Add(wait), n.Children[0].StartedAt.Add(rules.MaxDuration)
	asLast := reason{events.CauseStepFailed, last.Message, []*Node{last}}
	stopped := reason{cause: events.CauseRetriesStopped, culprits: asLast.culprits}
	switch {
	case last.Final:
		d.giveUp(n, last.Phase, "another attempt would end the same", asLast)
	case err != nil:
		d.giveUp(n, events.Error, err.Error(), reason{cause: events.CauseInvalid})
	case !policyAllows(rules.Policy, last):
		d.giveUp(n, last.Phase, fmt.Sprintf("retryPolicy %s does not cover this %s", rules.Policy, last.Phase), asLast)
	case rules.MaxDuration > 0 && !d.now.Before(closesAt):
		d.giveUp(n, last.Phase, messageMaxDuration, stopped)
	case failures > rules.Limit:
		d.giveUp(n, last.Phase, "No more retries left", reason{cause: events.CauseStepFailed, culprits: asLast.culprits})
	case !wanted:
		d.giveUp(n, last.Phase, "retryStrategy.expression evaluated to false", stopped)
	case rules.MaxDuration > 0 && !dueAt.Before(closesAt):
		d.giveUp(n, last.Phase, "Backoff would exceed max duration limit", stopped)
	case wait == 0:
		d.Emit(events.RetryScheduled{Node: n.Name, Attempt: failures})
	default:
		d.Emit(events.RetryScheduled{Node: n.Name, Attempt: failures, Backoff: wait.String(), DueAt: dueAt.Truncate(time.Microsecond)})
	}
	if !n.Finished() {
		d.emitNodeMetrics(last, afterAttempt)
	}
}

// giveUp ends the Retry node. If why has no message, it takes the account of why there is no further attempt.
func (d *decision) giveUp(n *Node, phase events.Phase, account string, why reason) {
	d.Emit(events.RetriesExhausted{Node: n.Name, Attempts: len(n.Children), Reason: account})
	why.message = cmp.Or(why.message, account)
	d.end(phase, why.endOf(n))
}

// afterAttemptScope is what the strategy sees once an attempt has failed.
func (d *decision) afterAttemptScope(n *Node) *expression.Scope {
	variables := expression.Variables{}
	addRetryVariables(variables, len(n.Children)-1, n.Children)
	return d.nodeScope(n, d.now, "retry", variables.Source)
}

// retryRules reads a Retry node's strategy, once an attempt has failed.
func (s *State) retryRules(n *Node, scope *expression.Scope) (spec.RetryRules, error) {
	path := field.NewPath("retryStrategy")
	strategy, err := expression.RenderFields(scope, s.Program.RetryStrategy(n.routine), path, expression.Lenient)
	if err != nil {
		return spec.RetryRules{}, err
	}
	rules, faults := strategy.Rules(path, false)
	return rules, faults.Err()
}

// attemptRules are the rules that a later attempt runs under. Scheduling it has shown that they can be read.
func (s *State) attemptRules(attempt *Node) spec.RetryRules {
	if !attempt.IsAttempt() || attempt.Position == 0 {
		return spec.RetryRules{}
	}
	rules, _ := s.retryRules(attempt, s.nodeScope(attempt, attempt.StartedAt, "retry"))
	return rules
}

// attemptDeadline makes maxDuration cut a later attempt short.
func (s *State) attemptDeadline(attempt *Node) events.Deadline {
	if limit := s.attemptRules(attempt).MaxDuration; limit > 0 {
		return events.Deadline{At: attempt.Parent.Children[0].StartedAt.Add(limit), Message: messageMaxDuration}
	}
	return events.Deadline{}
}

// hostsToAvoid are the machines on which the earlier attempts failed, of this node or of one around it.
func (s *State) hostsToAvoid(n *Node) (hosts []string) {
	var collect func(*Node)
	collect = func(n *Node) {
		if n.Pod != nil && n.Host != "" && n.Phase.Unsuccessful() && !slices.Contains(hosts, n.Host) {
			hosts = append(hosts, n.Host)
		}
		for _, child := range n.Children {
			collect(child)
		}
	}
	for ; n != nil; n = n.Parent {
		if s.attemptRules(n).AvoidFailedHosts {
			for _, earlier := range n.Parent.Children[:n.Position] {
				collect(earlier)
			}
		}
	}
	return hosts
}

var transientMessage = regexp.MustCompile(`(?i)connection (reset|refused|timed out|closed)|i/o timeout|tls handshake timeout|` +
	`request timed out|too many requests|service unavailable|temporary failure|unexpected EOF|exceeded quota|http2: `)

func policyAllows(policy string, attempt *Node) bool {
	switch policy {
	case spec.RetryOnFailure:
		return attempt.Phase == events.Failed
	case spec.RetryOnError:
		return attempt.Phase == events.Error
	case spec.RetryOnTransientError:
		return transientMessage.MatchString(attempt.Message)
	}
	return true
}
