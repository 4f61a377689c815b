package fromargo

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	// annotationDigest is of an object as it was imported. It tells an edit in Wakeline from one in Argo.
	annotationDigest = "wakeline.io/imported-digest"
	// LabelWasActive is on the crons that the import suspended, as against those that Argo had suspended or stopped.
	LabelWasActive = "wakeline.io/active-in-argo"
)

// portable is what an import carries over of a template, a binding or a cron.
type portable struct {
	spec.Header
	Spec map[string]json.RawMessage `json:"spec"`
}

// portableOf leaves out what either server adds by itself, and a cron's suspension, which it gives apart.
func portableOf(kind events.Kind, manifest any) (p portable, suspended bool, err error) {
	encoded, err := json.Marshal(manifest)
	if err == nil {
		err = json.Unmarshal(encoded, &p)
	}
	meta := p.Metadata
	if kind == events.KindCron {
		suspended = string(p.Spec["suspend"]) == "true" || meta.Labels[spec.LabelCompleted] == "true"
		delete(p.Spec, "suspend")
	}
	maps.DeleteFunc(meta.Labels, isServers)
	maps.DeleteFunc(meta.Annotations, isServers)
	p.Header = spec.Header{Metadata: metav1.ObjectMeta{Name: meta.Name, Labels: meta.Labels, Annotations: meta.Annotations}}
	return p, suspended, err
}

func isServers(key, _ string) bool {
	switch key {
	case annotationDigest, LabelWasActive, spec.LabelPhase, spec.LabelCompleted, corev1.LastAppliedConfigAnnotation,
		"workflows.argoproj.io/controller-instanceid", "workflows.argoproj.io/action", "cronworkflows.argoproj.io/last-used-schedule":
		return true
	}
	return strings.HasPrefix(key, spec.LabelCreator) || strings.HasPrefix(key, "workflows.argoproj.io/actor")
}

func (p portable) digest() string {
	// Decoded again, so that the order of keys is the encoder's own.
	var plain any
	encoded, _ := json.Marshal(p) // It was decoded from JSON.
	_ = json.Unmarshal(encoded, &plain)
	encoded, _ = json.Marshal(plain)
	return fmt.Sprintf("%x", sha256.Sum256(encoded))[:32]
}

// Stored copies a valid template, binding or cron, given as its type of package spec. A new cron is suspended.
func (i Importer) Stored(ctx context.Context, kind events.Kind, manifest any) (Result, error) {
	wanted, suspendedInArgo, err := portableOf(kind, manifest)
	name := wanted.Metadata.Name
	if err != nil {
		return Result{}, err
	} else if name == "" {
		return Result{}, spec.Faults{{Path: "metadata.name", Message: "is required, or each import would make another"}}
	}
	current, err := call[client.Object](ctx, i.Client, http.MethodGet, i.Route(kind, name), nil, nil)
	if client.HasCode(err, wire.CodeNotFound) {
		return i.create(ctx, kind, wanted, suspendedInArgo)
	} else if err != nil {
		return Result{}, err
	}
	have, suspended, err := portableOf(kind, current)
	imported, resumed := current.Metadata.Annotations[annotationDigest], kind == events.KindCron && !suspended
	result := Result{Updated, "it has changed in Argo"}
	switch haveDigest := have.digest(); {
	case err != nil:
		return Result{}, err
	case haveDigest == wanted.digest() && resumed:
		return Result{Unchanged, "it is active in Wakeline, and stays so"}, nil
	case haveDigest == wanted.digest():
		return Result{Outcome: Unchanged}, nil
	case i.Overwrite:
		result.Detail = "Wakeline's version is overwritten, and stays in its history"
	case haveDigest != imported:
		return Result{Kept, "it has been written or edited in Wakeline; --overwrite replaces it"}, nil
	case resumed:
		return Result{Kept, "it has changed in Argo, but has been resumed in Wakeline; --overwrite replaces it and leaves it active"}, nil
	}
	if !i.DryRun {
		wanted.mark(current.Metadata.Labels[LabelWasActive] != "", suspended)
		wanted.Metadata.ResourceVersion = current.Metadata.ResourceVersion // An edit in between fails the update.
		_, err = i.Update(ctx, kind, name, wanted)
	}
	return result, err
}

func (i Importer) create(ctx context.Context, kind events.Kind, wanted portable, suspendedInArgo bool) (Result, error) {
	_, err := call[projections.History](ctx, i.Client, http.MethodGet, i.Route(kind, wanted.Metadata.Name, "history"),
		url.Values{"limit": {"1"}}, nil)
	if err == nil && !i.Overwrite {
		return Result{Kept, "it has been deleted in Wakeline; --overwrite brings it back"}, nil
	} else if err != nil && !client.HasCode(err, wire.CodeNotFound) {
		return Result{}, err
	}
	result, isCron := Result{Outcome: Created}, kind == events.KindCron
	if isCron && suspendedInArgo {
		result.Detail = "suspended, and not active in Argo either"
	} else if isCron {
		result.Detail = "suspended"
	}
	if i.DryRun {
		return result, nil
	}
	wanted.mark(isCron && !suspendedInArgo, isCron)
	_, err = i.Create(ctx, kind, wanted)
	return result, err
}

func (p *portable) mark(wasActive, suspended bool) {
	meta := &p.Metadata
	meta.Annotations = spec.Union(meta.Annotations, map[string]string{annotationDigest: p.digest()})
	if wasActive {
		meta.Labels = spec.Union(meta.Labels, map[string]string{LabelWasActive: "true"})
	}
	if suspended {
		p.Spec["suspend"] = json.RawMessage("true")
	}
}
