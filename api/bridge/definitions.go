package bridge

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/events"
)

// signature ends the description in each of Wakeline's definitions. Unlike a label, it does not outlast Argo's
// being applied over it.
const signature = "Served by Wakeline."

var (
	errUndefined       = errors.New("is not installed, or is being deleted")
	errNeedsInstanceID = errors.New("is not Wakeline's, so Argo may be running its objects too: " +
		"--bridge needs an --instance-id that Argo does not use")
)

// definitions knows each kind's CRD. Deleting one deletes its objects, which must not pass for users' deletes.
type definitions struct {
	cluster *client
	byKind  map[events.Kind]*definition
}

type definition struct {
	mu      sync.Mutex
	askedAt time.Time
	uid     string
	err     error
}

func newDefinitions(cluster *client) *definitions {
	d := &definitions{cluster, map[events.Kind]*definition{}}
	for _, kind := range allKinds {
		d.byKind[kind] = &definition{}
	}
	return d
}

// uid gives that of a definition which can be used, as of no earlier than since. Callers share a call.
func (d *definitions) uid(ctx context.Context, kind events.Kind, since time.Time) (string, error) {
	known := d.byKind[kind]
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.err != nil && time.Since(known.askedAt) > time.Second || !known.askedAt.After(since) {
		name := resourceOf(kind).GroupResource().String()
		known.askedAt = time.Now()
		known.uid, known.err = d.read(ctx, name)
		if known.err != nil {
			known.err = fmt.Errorf("the CRD %s %w", name, known.err)
		}
	}
	return known.uid, known.err
}

type crd struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Versions []struct {
			Schema struct {
				Root struct {
					Description string `json:"description"`
				} `json:"openAPIV3Schema"`
			} `json:"schema"`
		} `json:"versions"`
	} `json:"spec"`
}

func (c *crd) isWakelines() bool {
	return len(c.Spec.Versions) > 0 && strings.HasSuffix(c.Spec.Versions[0].Schema.Root.Description, signature)
}

func (d *definitions) read(ctx context.Context, name string) (uid string, _ error) {
	request := d.cluster.whole.Get().AbsPath("apis/apiextensions.k8s.io/v1/customresourcedefinitions", name)
	anyWillDo := d.cluster.instanceID != ""
	if anyWillDo { // Argo's schemas run to megabytes.
		request.SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
	}
	found, err := call[crd](ctx, request)
	switch {
	case apierrors.IsNotFound(err), err == nil && found.Metadata.DeletionTimestamp != nil:
		return "", errUndefined
	case err != nil:
		return "", fmt.Errorf("cannot be read: %w", err)
	case !anyWillDo && !found.isWakelines():
		return "", errNeedsInstanceID
	default:
		return string(found.Metadata.UID), nil
	}
}
