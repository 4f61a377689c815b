package app

import (
	"context"
	"errors"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/shim/protocol"
)

// WorkerProof is what a worker shows: the token that it was given, and the one that Kubernetes has bound to its pod.
type WorkerProof struct {
	Namespace, OwnerUID, Pod string
	Token                    access.Secret
	Identity                 access.Secret
}

// Work takes a worker's call, and answers once there is something to say. read is called after the proof has been checked.
func (p *Pods) Work(ctx context.Context, proof WorkerProof, read func(*protocol.Call) error) (protocol.Answer, error) {
	if !IsSecret(proof.Token, access.Secret(p.engine.PodSettings.Shim.WorkerToken(proof.OwnerUID, proof.Pod))) {
		return protocol.Answer{}, ErrUnauthenticated
	}
	claimed := pod.Ref{Owner: pod.Owner{Namespace: proof.Namespace, UID: proof.OwnerUID}, Name: proof.Pod}
	worker, err := p.engine.Pools.Identify(ctx, claimed, string(proof.Identity))
	if errors.Is(err, pod.ErrNotAPod) {
		return protocol.Answer{}, Errorf(CodeUnauthenticated, "%v", err)
	}
	if err != nil {
		return protocol.Answer{}, Errorf(CodeUnavailable, "cannot check the worker's token: %v", err)
	}
	var call protocol.Call
	if err := read(&call); err != nil {
		return protocol.Answer{}, err
	}
	if len(call.Steps) > protocol.MostReports {
		return protocol.Answer{}, Invalid("steps: a call reports on at most %d", protocol.MostReports)
	}
	ctx, cancel := p.streams.untilDraining(ctx)
	defer cancel()
	answer, err := p.engine.Pools.Answer(ctx, worker, call)
	if errors.Is(err, controller.ErrHalted) {
		return answer, Errorf(CodeUnavailable, "%v", err)
	}
	return answer, err
}
