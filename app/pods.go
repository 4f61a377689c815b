package app

import (
	"context"
	"errors"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// PodsRoute is what pods are told to call, followed by /WORKFLOW-UID/POD.
const PodsRoute = pod.UploadRoute

// Pods hears from steps' pods. Their caller is a PodProof, which is good for one pod only.
type Pods struct {
	store   Store
	engine  *controller.Controller
	streams streams
}

// PodProof is what a pod shows: the token that it was given, and the key that only it has.
type PodProof struct {
	WorkflowUID, Pod string
	Token            access.Secret
	Key              string
}

// admit gives the pod's workflow. A pod that an earlier release started is keyless, and has only its token to show.
func (p *Pods) admit(ctx context.Context, proof PodProof) (_ events.Stream, isKeyless bool, _ error) {
	uid, shim := proof.WorkflowUID, p.engine.PodSettings.Shim
	isKeyless = IsSecret(proof.Token, access.Secret(shim.KeylessToken(uid, proof.Pod)))
	if !isKeyless && !IsSecret(proof.Token, access.Secret(shim.Token(uid, proof.Pod))) {
		return events.Stream{}, false, ErrUnauthenticated
	}
	head, err := headOf(ctx, p.store, uid)
	return head.Stream, isKeyless, about(events.KindWorkflow, uid, err)
}

// Report takes a pod's progress, or outputs that were too large for its termination message. read is called once the
// proof has been checked.
func (p *Pods) Report(ctx context.Context, proof PodProof, read func(*protocol.Report) error) error {
	stream, isKeyless, err := p.admit(ctx, proof)
	if err != nil {
		return err
	}
	if !isKeyless {
		if _, err := p.engine.Pods.WithKey(ctx, stream, proof.Pod, proof.Key); err != nil {
			return aboutKey(err)
		}
	}
	upload := workflow.Upload{Pod: proof.Pod}
	if err := read(&upload.Report); err != nil {
		return err
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	_, err = p.engine.Workflows.Command(ctx, stream, upload)
	return about(stream.Kind, stream.Name, err)
}

// Announce hears of a step's success before its pod's status does.
func (p *Pods) Announce(ctx context.Context, proof PodProof, read func(*protocol.Success) error) error {
	stream, _, err := p.admit(ctx, proof)
	if err != nil {
		return err
	}
	var heard protocol.Success
	if err := read(&heard); err != nil {
		return err
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	err = p.engine.Pods.Announced(ctx, stream, proof.Pod, proof.Key, heard)
	if errors.Is(err, pod.ErrKeyUnknown) {
		return nil // It is passed over, as any announcement may be.
	}
	return about(stream.Kind, stream.Name, aboutKey(err))
}

func aboutKey(err error) error {
	switch {
	case errors.Is(err, pod.ErrWrongKey):
		return Errorf(CodeUnauthenticated, "%v", err)
	case errors.Is(err, pod.ErrKeyUnknown):
		return Errorf(CodeUnavailable, "%v", err)
	}
	return err
}
