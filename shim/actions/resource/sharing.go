package resource

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	kubectlresource "k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/openapi"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/validation"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/domain/pod"
)

const (
	// mostAtOnce bounds the memory of kubectl, each run of which has its own picture of the cluster's kinds.
	mostAtOnce = 4
	// A run gives up its places after these, as one that waits for a finalizer or a slow webhook.
	turnLength, schemasTurnLength = time.Second, 5 * time.Second
	// lastAnswerPatience lets a write that was on its way at a stop be answered, so that its object's name is an output.
	lastAnswerPatience = 900 * time.Millisecond
)

// Runner carries out resource templates, any number at once.
type Runner struct {
	turns chan struct{}
	// schemas is held by the run that reads an OpenAPI document, which takes tens of megabytes.
	schemas chan struct{}
	// checkedByServer has each serverKind whose fields the API server is known to validate.
	checkedByServer sync.Map
}

type serverKind struct {
	host string
	kind schema.GroupVersionKind
}

// NewRunner makes no call yet.
func NewRunner() *Runner {
	return &Runner{turns: make(chan struct{}, mostAtOnce), schemas: make(chan struct{}, 1)}
}

// With these kubectl logs to the whole process, or may exit it.
var processWideFlag = regexp.MustCompile(`^(--(v|watch|watch-only|sort-by)(=|$)|-A?[vw])`)

// Obstacle says why an action cannot share a process with others, or gives "".
func (*Runner) Obstacle(action pod.ResourceAction) string {
	for _, flag := range action.Flags {
		if processWideFlag.MatchString(flag) {
			return fmt.Sprintf("with the flag %s, kubectl needs a process of its own", flag)
		}
	}
	return ""
}

// take waits for a place, which is freed by what it gives, or after that long.
func take(ctx context.Context, places chan struct{}, longest time.Duration) (release func(), err error) {
	select {
	case places <- struct{}{}:
		free := sync.OnceFunc(func() { <-places })
		timer := time.AfterFunc(longest, free)
		return func() {
			timer.Stop()
			free()
		}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// sharingFactory has one run of kubectl take turns at the OpenAPI documents, and spares it those that it can do without.
type sharingFactory struct {
	cmdutil.Factory
	connection *genericclioptions.ConfigFlags
	ctx        context.Context
	shared     *Runner
	// releaseSchemas is nil unless the run holds shared.schemas.
	releaseSchemas func()
}

func (f *sharingFactory) holdSchemas() (err error) {
	if f.releaseSchemas == nil {
		f.releaseSchemas, err = take(f.ctx, f.shared.schemas, schemasTurnLength)
	}
	return err
}

func (f *sharingFactory) release() {
	if f.releaseSchemas != nil {
		f.releaseSchemas()
		f.releaseSchemas = nil
	}
}

// OpenAPIV3Client is what apply works out a patch with.
func (f *sharingFactory) OpenAPIV3Client() (openapi.Client, error) {
	client, err := f.Factory.OpenAPIV3Client()
	return heldSchemas{client, f}, err
}

type heldSchemas struct {
	client  openapi.Client
	factory *sharingFactory
}

func (h heldSchemas) Paths() (map[string]openapi.GroupVersion, error) {
	if err := h.factory.holdSchemas(); err != nil {
		return nil, err
	}
	return h.client.Paths()
}

// Validator is kubectl's own, which reads a whole document for each manifest only to learn that the server validates it.
func (f *sharingFactory) Validator(directive string) (validation.Schema, error) {
	own, err := f.Factory.Validator(directive)
	if err != nil || directive == metav1.FieldValidationIgnore {
		return own, err
	}
	return rememberingSchema{own, f}, nil
}

type rememberingSchema struct {
	own     validation.Schema
	factory *sharingFactory
}

func (s rememberingSchema) ValidateBytes(manifest []byte) error {
	config, err := s.factory.ToRESTConfig()
	var declared metav1.TypeMeta
	if err != nil || yaml.Unmarshal(manifest, &declared) != nil || declared.Kind == "" || declared.APIVersion == "" {
		return s.own.ValidateBytes(manifest)
	}
	key, known := serverKind{config.Host, declared.GroupVersionKind()}, &s.factory.shared.checkedByServer
	if _, isKnown := known.Load(key); isKnown {
		return nil
	}
	if err := s.factory.holdSchemas(); err != nil {
		return err
	}
	defer s.factory.release()
	if _, isKnown := known.Load(key); isKnown || s.isCheckedByServer(key.kind) {
		known.Store(key, true)
		return nil
	}
	return s.own.ValidateBytes(manifest)
}

// isCheckedByServer leaves any doubt, and its error, to kubectl.
func (s rememberingSchema) isCheckedByServer(kind schema.GroupVersionKind) bool {
	client, err := s.factory.DynamicClient()
	if err != nil {
		return false
	}
	documents, err := s.factory.Factory.OpenAPIV3Client()
	if err != nil {
		return false
	}
	return kubectlresource.NewQueryParamVerifierV3(client, documents, kubectlresource.QueryParamFieldValidation).HasSupport(kind) == nil
}

// stoppableTransport ends the requests of a step that has been stopped, since kubectl heeds no context.
type stoppableTransport struct {
	next http.RoundTripper
	step context.Context
}

func (t stoppableTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.step.Err(); err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // A transport must, also when it sends nothing.
		}
		return nil, err
	}
	ctx, cancel := context.WithCancel(request.Context())
	forget := context.AfterFunc(t.step, func() { time.AfterFunc(lastAnswerPatience, cancel) })
	done := func() {
		forget()
		cancel()
	}
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		done()
		return nil, err
	}
	response.Body = closingBody{response.Body, done}
	return response, nil
}

type closingBody struct {
	io.ReadCloser
	done func()
}

func (b closingBody) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}
