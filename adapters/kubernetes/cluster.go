// Package kubernetes runs pods on a cluster, through client-go.
package kubernetes

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/wakeline/wakeline/adapters/registry"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// Cluster is a controller.Cluster on Kubernetes.
type Cluster struct {
	// Shim has the pull secrets that a pod with its image gets.
	Shim pod.Shim

	owners *podOwners
	core   coreclient.CoreV1Interface
	policy policyclient.PolicyV1Interface
	tokens authenticationclient.AuthenticationV1Interface
	images *registry.Resolver
	// ours selects the installation's objects.
	ours string
	// namespaces has NamespaceAll alone unless some are chosen.
	namespaces []string
	// watched is the cache, for each of them, of the latest watch.
	watched atomic.Pointer[[]cache.Store]
}

// New makes no call yet. Without namespaces it lists and watches in all.
func New(config *rest.Config, installation string, images *registry.Resolver, namespaces ...string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "wakeline"
	config.ContentType = runtime.ContentTypeProtobuf
	// The controller's workers bound the calls under way, and the server's own fairness does the rest.
	config.QPS = -1
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{images: images, ours: pod.LabelInstallation + "=" + installation, namespaces: namespaces}
	if len(namespaces) == 0 {
		c.namespaces = []string{metav1.NamespaceAll}
	}
	c.core, err = coreclient.NewForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	c.tokens, err = authenticationclient.NewForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	c.owners = newPodOwners(c.core.Namespaces())
	c.policy, err = policyclient.NewForConfigAndClient(config, client)
	return c, err
}

// ConfigMap gives nil for one that does not exist.
func (c *Cluster) ConfigMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	return lookUp(ctx, c.core.ConfigMaps(namespace).Get, name)
}

// Secret gives nil for one that does not exist.
func (c *Cluster) Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	return lookUp(ctx, c.core.Secrets(namespace).Get, name)
}

// lookUp takes any text for a name, since that comes from a manifest.
func lookUp[T any](
	ctx context.Context, get func(context.Context, string, metav1.GetOptions) (*T, error), name string,
) (*T, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil
	}
	found, err := get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, classifyRead(ignoreGone(err))
	}
	return found, nil
}

// Entrypoint reads an image's configuration with the pull secrets that the kubelet would use.
func (c *Cluster) Entrypoint(ctx context.Context, query pod.ImageQuery) (pod.Entrypoint, error) {
	return c.images.Entrypoint(ctx, query, func(ctx context.Context) ([]corev1.Secret, error) {
		names := query.PullSecrets
		if len(names) == 0 {
			inherited, err := c.accountPullSecrets(ctx, query.Namespace, query.ServiceAccount)
			if err != nil {
				return nil, err
			}
			for _, secret := range inherited {
				names = append(names, secret.Name)
			}
		}
		var secrets []corev1.Secret
		for _, name := range names {
			if secret, err := c.core.Secrets(query.Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
				secrets = append(secrets, *secret)
			} else if ignoreGone(err) != nil {
				return nil, classifyRead(err)
			}
		}
		return secrets, nil
	})
}

// ignoreGone takes a missing object for success.
func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// passingRefusals are 403s that end by themselves: a quota frees up or is counted, and a new
// namespace gets its service account.
var passingRefusals = []string{
	"exceeded quota",
	"status unknown for quota",
	`serviceaccount "default" not found`,
	"not yet ready to handle request",
}

// unauthorized is how the API server words a denial by any of its authorizers. Its other 403s are admission's.
var unauthorized = regexp.MustCompile(`forbidden: User ".*" cannot \w+ resource "`)

// lacksRight reports a 403 that is about Wakeline's account, and not about the object that it sent.
func lacksRight(err error) bool {
	return apierrors.IsForbidden(err) && unauthorized.MatchString(err.Error())
}

// classifyRead is classify for a call that admission does not see, so that any 403 is about Wakeline's account.
func classifyRead(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: %w", controller.ErrNoRight, err)
	}
	return classify(err)
}

// classify marks the answers that asking again will not change.
func classify(err error) error {
	switch {
	case apierrors.IsInvalid(err), apierrors.IsRequestEntityTooLargeError(err), err != nil && isTooLarge(err):
		return &controller.Refusal{Err: err, Final: true}
	case lacksRight(err):
		return fmt.Errorf("%w: %w", controller.ErrNoRight, err)
	case apierrors.IsForbidden(err):
		for _, passing := range passingRefusals {
			if strings.Contains(err.Error(), passing) {
				return err
			}
		}
		return &controller.Refusal{Err: err}
	case apierrors.IsBadRequest(err), apierrors.IsNotFound(err):
		return &controller.Refusal{Err: err}
	}
	return err
}

// isTooLarge knows the two ways in which etcd's size limit comes back as a 500.
func isTooLarge(err error) bool {
	return strings.Contains(err.Error(), "request is too large") ||
		strings.Contains(err.Error(), "trying to send message larger than max")
}

// nameTaken says why another object has a wanted name. An earlier run's is on its way out; anybody else's is not.
func nameTaken(kind string, holder, wanted metav1.Object) error {
	if holder.GetLabels()[pod.LabelInstallation] == wanted.GetLabels()[pod.LabelInstallation] {
		return fmt.Errorf("%s %q of an earlier workflow of the same name still exists", kind, holder.GetName())
	}
	return &controller.Refusal{Err: fmt.Errorf("%s %q already exists, and is not this installation's", kind, holder.GetName())}
}
