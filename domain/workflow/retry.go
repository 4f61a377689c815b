package workflow

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const messageMaxDuration = "Max duration limit exceeded"

// retrier applies a retryStrategy.
type retrier struct {
	journal  *journal
	control  *control
	scopes   *scopes
	metrics  *metrics
	tree     *tree
	throttle *throttle
	finisher *finisher
	builder  *podBuilder
	runner   *runner
	futility *futility
}

func (rt *retrier) advance(n *Node) {
	last, next := n.lastChild(), len(n.Children)
	switch {
	case n.unfinished > 0:
	case last != nil && last.Phase == events.Succeeded:
		rt.finisher.end(events.Succeeded, events.NodeEnd{Node: n.Name})
	case rt.control.cutOff(n).given() && last == nil:
		rt.finisher.fail(n, rt.control.cutOff(n))
	case rt.control.cutOff(n).given():
		rt.giveUp(n, last.Phase, rt.control.cutOff(n).message, rt.control.cutOff(n))
	case n.retry.scheduled < next:
		rt.scheduleRetry(n)
	case n.retry.dueAt.After(rt.journal.now):
	case !n.retry.dueAt.IsZero():
		rt.journal.Emit(events.BackoffElapsed{Node: n.Name, Attempt: next})
	default:
		rt.startAttempt(n)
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

func (rt *retrier) startAttempt(n *Node) {
	if err := rt.throttle.awaitRoom(n); err != nil {
		return
	}
	place := rt.tree.place(fmt.Sprintf("%s(%d)", n.Name, len(n.Children)), n, "")
	if err := rt.runner.start(place, n.routine, attemptArguments(n)); err != nil && !isWaiting(err) {
		rt.runner.reject(place, err)
	}
}

// scheduleRetry asks every reason not to go on before it asks for a wait, so that no backoff follows
// the last attempt.
func (rt *retrier) scheduleRetry(n *Node) {
	last, failures := n.lastChild(), len(n.Children)
	scope := rt.afterAttemptScope(n)
	rules, err := rt.builder.retryRules(n, scope)
	wanted := true
	if err == nil && rules.Expression != "" && !last.Final {
		wanted, err = scope.EvaluateBool(rules.Expression)
		if err != nil {
			err = fmt.Errorf("retryStrategy.expression: %w", err)
		}
	}
	futile := rt.futility.streakAfter(n)
	wait := max(rules.Backoff(failures), futilePause(futile))
	dueAt, closesAt := last.FinishedAt.Add(wait), n.Children[0].StartedAt.Add(rules.MaxDuration)
	asLast := reason{events.CauseStepFailed, last.Message, []*Node{last}}
	stopped := reason{cause: events.CauseRetriesStopped, culprits: asLast.culprits}
	switch {
	case last.Final:
		rt.giveUp(n, last.Phase, "another attempt would end the same", asLast)
	case err != nil:
		rt.giveUp(n, events.Error, err.Error(), reason{cause: events.CauseInvalid})
	case !policyAllows(rules.Policy, last):
		rt.giveUp(n, last.Phase, fmt.Sprintf("retryPolicy %s does not cover this %s", rules.Policy, last.Phase), asLast)
	case rules.MaxDuration > 0 && !rt.journal.now.Before(closesAt):
		rt.giveUp(n, last.Phase, messageMaxDuration, stopped)
	case failures > rules.Limit:
		rt.giveUp(n, last.Phase, "No more retries left", reason{cause: events.CauseStepFailed, culprits: asLast.culprits})
	case !wanted:
		rt.giveUp(n, last.Phase, "retryStrategy.expression evaluated to false", stopped)
	case rules.MaxDuration > 0 && !dueAt.Before(closesAt):
		rt.giveUp(n, last.Phase, "Backoff would exceed max duration limit", stopped)
	case wait == 0:
		rt.journal.Emit(events.RetryScheduled{Node: n.Name, Attempt: failures, Futile: futile})
	default:
		rt.journal.Emit(events.RetryScheduled{
			Node: n.Name, Attempt: failures, Backoff: wait.String(), DueAt: dueAt.Truncate(time.Microsecond), Futile: futile,
		})
	}
	if !n.Finished() {
		rt.metrics.emitOfNode(last, afterAttempt)
	}
}

// giveUp ends the Retry node. If why has no message, it takes the account of why there is no further attempt.
func (rt *retrier) giveUp(n *Node, phase events.Phase, account string, why reason) {
	rt.journal.Emit(events.RetriesExhausted{Node: n.Name, Attempts: len(n.Children), Reason: account})
	why.message = cmp.Or(why.message, account)
	rt.finisher.end(phase, why.endOf(n))
}

// afterAttemptScope is what the strategy sees once an attempt has failed.
func (rt *retrier) afterAttemptScope(n *Node) *expression.Scope {
	variables := expression.Variables{}
	addRetryVariables(variables, len(n.Children)-1, n.Children)
	return rt.scopes.ofNode(n, rt.journal.now, "retry", variables.Source)
}

var transientMessage = regexp.MustCompile(`(?i)connection (reset|refused|timed out|closed)|` +
	`i/o timeout|tls handshake timeout|request timed out|too many requests|` +
	`service unavailable|temporary failure|unexpected EOF|exceeded quota|http2: `)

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
