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

	"github.com/google/go-containerregistry/pkg/authn"
	pullsecrets "github.com/google/go-containerregistry/pkg/authn/kubernetes"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	lru "github.com/hashicorp/golang-lru/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// client reads images' configurations from the mirror, or else from their own registries.
type client struct {
	mirror    *url.URL
	transport http.RoundTripper
	identity  *workloadIdentity
	byDigest  *lru.Cache[string, pod.Entrypoint]
}

func newClient(mirror string) (*client, error) {
	c := &client{transport: confinedTransport(), identity: newWorkloadIdentity(), byDigest: newCache[string, pod.Entrypoint]()}
	if mirror == "" {
		return c, nil
	}
	parsed, err := url.Parse(mirror)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, fmt.Errorf("the registry mirror %q is not an http or https URL", mirror)
	}
	c.mirror, c.transport = parsed, remote.DefaultTransport
	return c, nil
}

// fetch signs in with the pod's secrets if one is for that registry, and otherwise as the service.
func (c *client) fetch(ctx context.Context, query pod.ImageQuery, secrets []corev1.Secret) (pod.Entrypoint, error) {
	ref, credentials, err := c.locate(ctx, query.Image, secrets)
	if err != nil {
		return pod.Entrypoint{}, explain(query.Image, &controller.Refusal{Err: err, Final: true})
	}
	var signInErr error
	if credentials == authn.Anonymous {
		credentials, signInErr = c.identity.signIn(ctx, ref.Context().RegistryStr(), c.transport)
	}
	platform := v1.Platform{OS: "linux", Architecture: cmp.Or(query.Architecture, runtime.GOARCH)}
	entrypoint, err := c.read(ctx, ref, platform, credentials)
	switch {
	case err == nil:
		return entrypoint, nil
	case signInErr != nil:
		// No refusal: the registry may admit the service once it can sign in.
		return entrypoint, fmt.Errorf("%s; %w", explain(query.Image, err).Error(), signInErr)
	}
	return entrypoint, explain(query.Image, err)
}

// read asks for the manifest only if a HEAD request, which registries do not count as a pull, names a new digest.
func (c *client) read(
	ctx context.Context, ref name.Reference, platform v1.Platform, credentials authn.Authenticator,
) (pod.Entrypoint, error) {
	puller, err := remote.NewPuller(
		remote.WithAuth(credentials), remote.WithPlatform(platform), remote.WithTransport(c.transport),
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}), // The controller retries, and records why.
	)
	if err != nil {
		return pod.Entrypoint{}, err
	}
	head, err := puller.Head(ctx, ref)
	if err != nil {
		return pod.Entrypoint{}, err
	}
	ref = ref.Context().Digest(head.Digest.String())
	key := ref.Name() + " " + platform.String()
	if entrypoint, known := c.byDigest.Get(key); known {
		return entrypoint, nil
	}
	image, err := remote.Image(ref, remote.Reuse(puller), remote.WithContext(ctx), remote.WithPlatform(platform))
	if err != nil {
		return pod.Entrypoint{}, err
	}
	entrypoint, err := entrypointOf(image)
	if err == nil {
		c.byDigest.Add(key, entrypoint)
	}
	return entrypoint, err
}

// entrypointOf takes nothing else from the configuration, whose variables and history may hold secrets.
func entrypointOf(image v1.Image) (pod.Entrypoint, error) {
	manifest, err := image.Manifest()
	if err != nil {
		return pod.Entrypoint{}, &controller.Refusal{Err: err}
	}
	const largestConfig = 8 << 20
	if manifest.Config.Size > largestConfig || manifest.Config.Size < 0 {
		return pod.Entrypoint{}, &controller.Refusal{Err: errors.New("its configuration is over 8 MiB")}
	}
	file, err := image.ConfigFile()
	if err != nil {
		return pod.Entrypoint{}, err
	}
	return pod.Entrypoint{Entrypoint: file.Config.Entrypoint, Cmd: file.Config.Cmd, User: new(file.Config.User)}, nil
}

// locate says where to ask, and with which of the pod's credentials: those for the mirror, else those for the image.
func (c *client) locate(
	ctx context.Context, image string, secrets []corev1.Secret,
) (name.Reference, authn.Authenticator, error) {
	keychain, err := pullsecrets.NewFromPullSecrets(ctx, secrets)
	if err != nil {
		return nil, nil, errors.New("a pull secret is not a Docker configuration")
	}
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, nil, err
	}
	credentials, err := keychain.Resolve(ref.Context())
	if err != nil || c.mirror == nil {
		return ref, credentials, err
	}
	var options []name.Option
	if c.mirror.Scheme == "http" {
		options = append(options, name.Insecure)
	}
	repository, err := name.NewRepository(path.Join(c.mirror.Host, c.mirror.Path, ref.Context().RepositoryStr()), options...)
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
		if answer.StatusCode < 500 && answer.StatusCode != http.StatusTooManyRequests &&
			answer.StatusCode != http.StatusRequestTimeout {
			err = &controller.Refusal{Err: err}
		}
	case errors.Is(err, errConfined):
		err = &controller.Refusal{Err: errConfined}
	case !unreachable && !refused && !errors.Is(err, context.DeadlineExceeded):
		err = &controller.Refusal{Err: errors.New("the registry's answer is not an image for this platform")}
	}
	return lookupFailure(image, err)
}

func lookupFailure(image string, cause error) error {
	return fmt.Errorf("look up the entrypoint of %s, since the step has no command: %w", image, cause)
}
