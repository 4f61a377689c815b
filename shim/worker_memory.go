package shim

import (
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

// A worker's memory counts against its steps' limit, and a failover loses only the last moments' commits.
const (
	rememberedAttempts = 10_000
	rememberedBytes    = 4 << 20
)

// memory has the attempts whose ends Wakeline has acknowledged, in case its database loses them.
type memory struct {
	// inOrder has the oldest first. Those before firstWhole have lost their messages.
	inOrder    []*remembered
	firstWhole int
	byAttempt  map[protocol.Attempt]*remembered
	bytes      int
}

type remembered struct {
	attempt   protocol.Attempt
	startedAt time.Time
	end       *protocol.StepEnd
}

func (m *memory) keep(attempt protocol.Attempt, startedAt time.Time, end *protocol.StepEnd) {
	if m.byAttempt[attempt] != nil {
		return
	}
	if m.byAttempt == nil {
		m.byAttempt = map[protocol.Attempt]*remembered{}
	}
	kept := &remembered{attempt, startedAt, end}
	m.inOrder, m.byAttempt[attempt] = append(m.inOrder, kept), kept
	m.bytes += len(end.Message)
	isFull := len(m.inOrder) > rememberedAttempts
	for m.bytes > rememberedBytes || isFull && m.firstWhole == 0 {
		m.forgetMessage(m.inOrder[m.firstWhole])
		m.firstWhole++
	}
	if isFull {
		delete(m.byAttempt, m.inOrder[0].attempt)
		m.inOrder, m.firstWhole = m.inOrder[1:], m.firstWhole-1
	}
}

func (m *memory) forgetMessage(old *remembered) {
	m.bytes -= len(old.end.Message)
	if old.end.Message != "" && !old.startedAt.IsZero() {
		old.end = &protocol.StepEnd{
			FinishedAt: old.end.FinishedAt, Reason: protocol.EndForgotten,
			Message: "the step has run already, and its worker no longer has the result",
		}
	}
}

// recall gives no end for an attempt that it does not know.
func (m *memory) recall(attempt protocol.Attempt) (startedAt time.Time, end *protocol.StepEnd) {
	if kept := m.byAttempt[attempt]; kept != nil {
		return kept.startedAt, kept.end
	}
	return time.Time{}, nil
}

func (m *memory) begun() (attempts []protocol.Attempt) {
	for _, kept := range m.inOrder {
		if !kept.startedAt.IsZero() {
			attempts = append(attempts, kept.attempt)
		}
	}
	return attempts
}
