package registry

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	"k8s.io/klog/v2"
)

const (
	// signInLifetime is shorter than any cloud's token may have left.
	signInLifetime = time.Minute
	// signInTimeout leaves time to read a public image without an identity.
	signInTimeout = 3 * time.Second
)

// cloud is a provider whose registries admit the service by its workload identity.
type cloud struct {
	name string
	// hosts are run by the provider itself. No other gets the credentials.
	hosts *regexp.Regexp
	// Any of these says that the service has an identity there. Without one, no metadata service is looked for.
	variables []string
	signIn    func(ctx context.Context, host string, client *http.Client) (authn.AuthConfig, error)
}

var clouds = []cloud{aws, google, azure}

func (c cloud) admitsTo(host string) bool {
	isSet := func(variable string) bool { return os.Getenv(variable) != "" }
	return c.hosts.MatchString(host) && slices.ContainsFunc(c.variables, isSet)
}

// workloadIdentity signs in to registries as the service itself.
type workloadIdentity struct {
	underWay singleflight.Group
	byHost   *lru.Cache[string, session]
}

type session struct {
	credentials authn.Authenticator
	err         error
	began       time.Time
}

func newWorkloadIdentity() *workloadIdentity {
	return &workloadIdentity{byHost: newCache[string, session]()}
}

// signIn gives authn.Anonymous for any other host than a cloud's, and with an error.
func (w *workloadIdentity) signIn(ctx context.Context, host string, via http.RoundTripper) (authn.Authenticator, error) {
	at := slices.IndexFunc(clouds, func(c cloud) bool { return c.admitsTo(host) })
	if at < 0 {
		return authn.Anonymous, nil
	}
	current, _, _ := w.underWay.Do(host, func() (any, error) {
		current, found := w.byHost.Get(host)
		if !found || time.Since(current.began) > signInLifetime {
			current = clouds[at].newSession(ctx, host, via)
			w.byHost.Add(host, current)
		}
		return current, nil
	})
	return current.(session).credentials, current.(session).err
}

// newSession keeps the cloud's reason for the operator: it names roles and accounts.
func (c cloud) newSession(ctx context.Context, host string, via http.RoundTripper) session {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), signInTimeout)
	defer cancel()
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	config, err := c.signIn(ctx, host, &http.Client{Transport: via, CheckRedirect: noRedirects})
	if err != nil {
		klog.ErrorS(err, "sign in to a registry by workload identity", "registry", host)
		err = fmt.Errorf("the service could not sign in with its %s identity, and its log says why", c.name)
		return session{credentials: authn.Anonymous, err: err, began: time.Now()}
	}
	return session{credentials: authn.FromConfig(config), began: time.Now()}
}
