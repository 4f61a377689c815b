package bridge

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var allKinds = []events.Kind{
	events.KindClusterTemplate, events.KindTemplate, events.KindBinding, events.KindNotifier, events.KindCron, events.KindWorkflow,
}

// key is a name, which at most one object and one live stream have.
type key struct {
	kind            events.Kind
	namespace, name string
}

func keyOf(stream events.Stream) key { return key{stream.Kind, stream.Namespace, stream.Name} }

func resourceOf(kind events.Kind) schema.GroupVersionResource {
	return schema.FromAPIVersionAndKind(spec.APIVersionOf(kind), "").GroupVersion().WithResource(strings.ToLower(string(kind)) + "s")
}

type object = projections.Object[json.RawMessage]

// client keeps specs as the text that they came in, and reads only metadata where that is enough.
type client struct {
	whole      rest.Interface
	metadata   metadata.Interface
	instanceID string
}

func newClient(config *rest.Config, instanceID string) (_ *client, err error) {
	config = rest.CopyConfig(config)
	// The workers bound the calls under way. Argo's definitions warn of each field that they drop.
	config.UserAgent, config.QPS, config.WarningHandler = "wakeline", -1, rest.NoWarnings{}
	c := &client{instanceID: instanceID}
	c.metadata, err = metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	config = dynamic.ConfigFor(config)
	config.ContentType, config.AcceptContentTypes = "application/json", "application/json"
	c.whole, err = rest.UnversionedRESTClientFor(config)
	return c, err
}

// ours selects the objects of this instance.
func (c *client) ours(options *metav1.ListOptions) {
	options.LabelSelector = "!" + pod.LabelInstanceID
	if c.instanceID != "" {
		options.LabelSelector = pod.LabelInstanceID + "=" + c.instanceID
	}
}

func (c *client) isOurs(o *object) bool {
	id, labelled := o.Metadata.Labels[pod.LabelInstanceID]
	return id == c.instanceID && labelled == (id != "")
}

func (c *client) markAsOurs(labels map[string]string) {
	labels[pod.LabelInstanceID] = c.instanceID
	if c.instanceID == "" {
		delete(labels, pod.LabelInstanceID)
	}
}

func at(request *rest.Request, k key) *rest.Request {
	return request.AbsPath("apis", spec.APIVersionOf(k.kind)).
		NamespaceIfScoped(k.namespace, k.namespace != "").Resource(resourceOf(k.kind).Resource)
}

func call[T any](ctx context.Context, request *rest.Request) (*T, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw() // Its error is the one above, less the server's words.
	answer := new(T)
	return answer, json.Unmarshal(body, answer)
}

// get gives nil for an object that does not exist. The 404 of a path that is not served says nothing of that.
func (c *client) get(ctx context.Context, k key) (*object, error) {
	found, err := call[object](ctx, at(c.whole.Get(), k).Name(k.name))
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return nil, nil
	}
	return found, err
}

func (c *client) create(ctx context.Context, k key, wanted *object) (*object, error) {
	body, err := json.Marshal(wanted)
	if err != nil {
		return nil, err
	}
	return call[object](ctx, at(c.whole.Post(), k).SetHeader("Content-Type", "application/json").Body(body))
}

// update sends only the parts that differ, and nothing if none does. It conflicts unless current is still the latest.
func (c *client) update(ctx context.Context, k key, current, wanted *object) (*object, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	var patch []operation
	set := func(path string, from, to any) {
		if !bytes.Equal(encode(to), encode(from)) && canonical(to) != canonical(from) {
			patch = append(patch, operation{"add", path, to})
		}
	}
	set("/metadata/labels", current.Metadata.Labels, wanted.Metadata.Labels)
	set("/metadata/annotations", current.Metadata.Annotations, wanted.Metadata.Annotations)
	set("/metadata/finalizers", current.Metadata.Finalizers, wanted.Metadata.Finalizers)
	set("/metadata/ownerReferences", current.Metadata.OwnerReferences, wanted.Metadata.OwnerReferences)
	set("/spec", current.Spec, wanted.Spec)
	set("/status", current.Status, wanted.Status)
	if len(patch) == 0 {
		return current, nil
	}
	body, err := json.Marshal(append(patch, operation{"replace", "/metadata/resourceVersion", current.Metadata.ResourceVersion}))
	if err != nil {
		return nil, err
	}
	return call[object](ctx, at(c.whole.Patch(types.JSONPatchType), k).Name(k.name).Body(body))
}

// delete leaves a later object of the same name alone.
func (c *client) delete(ctx context.Context, k key, uid string) error {
	only := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(uid)}
	if err := c.metadata.Resource(resourceOf(k.kind)).Namespace(k.namespace).Delete(ctx, k.name, only); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
