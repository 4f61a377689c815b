// Package registry finds out what an image runs when its container names no command.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"runtime"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	pullsecrets "github.com/google/go-containerregistry/pkg/authn/kubernetes"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// tagLifetime is how long a tag is trusted to name the same image. After that a HEAD request, which
// registries do not count as a pull, says whether it still does.
const tagLifetime = 30 * time.Second

// Resolver looks images up in the operator's table, and then in the mirror or their own registry.
type Resolver struct {
	table     map[string]pod.Entrypoint
	mirror    *url.URL
	transport http.RoundTripper

	lookups singleflight.Group
	// byQuery is keyed by the credentials too, so that nobody learns of an image that they could not pull.
	byQuery  *lru.Cache[string, resolved]
	byDigest *lru.Cache[string, pod.Entrypoint]
}

type resolved struct {
	entrypoint pod.Entrypoint
	at         time.Time
}

// New takes a table by image name, and the URL of a mirror that stands in for every registry. Both may be empty.
func New(table map[string]pod.Entrypoint, mirror string) (*Resolver, error) {
	const cached = 4096
	r := &Resolver{table: map[string]pod.Entrypoint{}, transport: confinedTransport()}
	r.byQuery, _ = lru.New[string, resolved](cached)
	r.byDigest, _ = lru.New[string, pod.Entrypoint](cached)
	for image, entrypoint := range table {
		ref, err := name.ParseReference(image)
		if err != nil {
			return nil, fmt.Errorf("the table of entrypoints: %w", err)
		}
		r.table[ref.Name()] = entrypoint
	}
	if mirror != "" {
		parsed, err := url.Parse(mirror)
		if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
			return nil, fmt.Errorf("the registry mirror %q is not an http or https URL", mirror)
		}
		r.mirror, r.transport = parsed, remote.DefaultTransport
	}
	return r, nil
}

// Listed gives what the operator's table says of an image.
func (r *Resolver) Listed(image string) (pod.Entrypoint, bool) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return pod.Entrypoint{}, false
	}
	entrypoint, listed := r.table[ref.Name()]
	return entrypoint, listed
}

// Entrypoint looks an image up. secrets is called only if a registry must be asked.
func (r *Resolver) Entrypoint(ctx context.Context, query pod.ImageQuery, secrets func(context.Context) ([]corev1.Secret, error)) (pod.Entrypoint, error) {
	if entrypoint, listed := r.Listed(query.Image); listed {
		return entrypoint, nil
	}
	key := fmt.Sprintf("%q", query)
	if known, found := r.byQuery.Get(key); found && time.Since(known.at) < tagLifetime {
		return known.entrypoint, nil
	}
	shared, err, _ := r.lookups.Do(key, func() (any, error) {
		pullSecrets, err := secrets(ctx)
		if err != nil {
			return pod.Entrypoint{}, fmt.Errorf("read the pull secrets for %s: %w", query.Image, err)
		}
		entrypoint, err := r.fetch(ctx, query, pullSecrets)
		if err != nil {
			return entrypoint, explain(query.Image, err)
		}
		r.byQuery.Add(key, resolved{entrypoint, time.Now()})
		return entrypoint, nil
	})
	return shared.(pod.Entrypoint), err
}

func (r *Resolver) fetch(ctx context.Context, query pod.ImageQuery, secrets []corev1.Secret) (pod.Entrypoint, error) {
	ref, credentials, err := r.locate(ctx, query.Image, secrets)
	if err != nil {
		return pod.Entrypoint{}, &controller.Refusal{Err: err, Final: true}
	}
	platform := v1.Platform{OS: "linux", Architecture: cmp.Or(query.Architecture, runtime.GOARCH)}
	options := []remote.Option{
		remote.WithContext(ctx), remote.WithAuth(credentials), remote.WithPlatform(platform), remote.WithTransport(r.transport),
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}), // The controller retries, and records why.
	}
	head, err := remote.Head(ref, options...)
	if err != nil {
		return pod.Entrypoint{}, err
	}
	ref = ref.Context().Digest(head.Digest.String())
	key := ref.Name() + " " + platform.String()
	if entrypoint, known := r.byDigest.Get(key); known {
		return entrypoint, nil
	}
	image, err := remote.Image(ref, options...)
	if err != nil {
		return pod.Entrypoint{}, err
	}
	const largestConfig = 8 << 20
	if manifest, err := image.Manifest(); err != nil || manifest.Config.Size > largestConfig || manifest.Config.Size < 0 {
		return pod.Entrypoint{}, &controller.Refusal{Err: cmp.Or(err, errors.New("its configuration is over 8 MiB"))}
	}
	config, err := image.ConfigFile()
	if err != nil {
		return pod.Entrypoint{}, err
	}
	entrypoint := pod.Entrypoint{Entrypoint: config.Config.Entrypoint, Cmd: config.Config.Cmd}
	r.byDigest.Add(key, entrypoint)
	return entrypoint, nil
}

// locate says where to ask, and with which of the pod's credentials: those for the mirror, else those for the image.
func (r *Resolver) locate(ctx context.Context, image string, secrets []corev1.Secret) (name.Reference, authn.Authenticator, error) {
	keychain, err := pullsecrets.NewFromPullSecrets(ctx, secrets)
	if err != nil {
		return nil, nil, errors.New("a pull secret is not a Docker configuration")
	}
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, nil, err
	}
	credentials, err := keychain.Resolve(ref.Context())
	if err != nil || r.mirror == nil {
		return ref, credentials, err
	}
	var options []name.Option
	if r.mirror.Scheme == "http" {
		options = append(options, name.Insecure)
	}
	repository, err := name.NewRepository(path.Join(r.mirror.Host, r.mirror.Path, ref.Context().RepositoryStr()), options...)
	if err != nil {
		return nil, nil, err
	}
	if own, err := keychain.Resolve(repository); err == nil && own != authn.Anonymous {
		credentials = own
	}
	if _, byDigest := ref.(name.Digest); byDigest {
		return repository.Digest(ref.Identifier()), credentials, nil
	}
	return repository.Tag(ref.Identifier()), credentials, nil
}

// explain never repeats a server's answer: the submitter chose the host, and Wakeline's network reached it.
func explain(image string, err error) error {
	answer, answered := errors.AsType[*transport.Error](err)
	_, unreachable := errors.AsType[*url.Error](err)
	_, refused := errors.AsType[*controller.Refusal](err)
	switch {
	case answered:
		err = fmt.Errorf("the registry answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
		if answer.StatusCode < 500 && answer.StatusCode != http.StatusTooManyRequests && answer.StatusCode != http.StatusRequestTimeout {
			err = &controller.Refusal{Err: err}
		}
	case errors.Is(err, errConfined):
		err = &controller.Refusal{Err: errConfined}
	case !unreachable && !refused && !errors.Is(err, context.DeadlineExceeded):
		err = &controller.Refusal{Err: errors.New("the registry's answer is not an image for this platform")}
	}
	return fmt.Errorf("look up the entrypoint of %s, since the step has no command: %w", image, err)
}
