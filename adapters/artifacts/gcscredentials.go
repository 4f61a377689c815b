package artifacts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	storage "google.golang.org/api/storage/v1"

	"github.com/wakeline/wakeline/events"
)

// googleTokenURLs are what Google writes into keys, today and formerly.
var googleTokenURLs = []string{google.JWTTokenURL, "https://accounts.google.com/o/oauth2/token"}

// googleTokens are those of the key that the bucket names, or else the process's own. An emulator may do without: nil.
func (t *transfer) googleTokens(bucket events.GCSBucket) (oauth2.TokenSource, error) {
	key, err := t.secret(bucket.ServiceAccountKeySecret)
	// gcloud's file in the home folder is not read: it would be the step's image's, and meant for the step.
	switch file := os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"); {
	case err != nil:
		return nil, err
	case key != "":
		return t.serviceAccountTokens(key)
	case t.SecretsOnly:
		return nil, fmt.Errorf("the bucket has no key in serviceAccountKeySecret, and %w", errNoOwnIdentity)
	case file != "":
		return t.fileTokens(file)
	case gcsEmulator() != "" && os.Getenv("GCE_METADATA_HOST") == "":
		return nil, nil
	}
	return t.metadataTokens(), nil
}

// serviceAccountTokens takes no other kind of credentials, since those name files to read and programs to run.
func (t *transfer) serviceAccountTokens(key string) (oauth2.TokenSource, error) {
	config, err := google.JWTConfigFromJSON([]byte(key), storage.DevstorageReadWriteScope)
	if err != nil {
		// The library's error may quote the Secret.
		return nil, errors.New("serviceAccountKeySecret does not hold the JSON key of a service account")
	}
	t.conceal(string(config.PrivateKey))
	isEmulators := gcsEmulator() != "" && config.TokenURL == gcsEmulator()+"/token"
	if t.SecretsOnly && !slices.Contains(googleTokenURLs, config.TokenURL) && !isEmulators {
		return nil, errors.New("the token_uri in serviceAccountKeySecret is not Google's, and the service connects to no other")
	}
	signIn := t.newSignIn()
	return explainedTokens(signIn, "serviceAccountKeySecret", config.TokenSource(signIn.oauthContext()).Token), nil
}

// fileTokens also serves workload identity federation, from outside GKE. Whoever shapes the process has chosen the file.
func (t *transfer) fileTokens(file string) (oauth2.TokenSource, error) {
	signIn := t.newSignIn()
	credentials, err := google.FindDefaultCredentials(signIn.oauthContext(), storage.CloudPlatformScope)
	if err != nil {
		return nil, err
	}
	return explainedTokens(signIn, file, credentials.TokenSource.Token), nil
}

// metadataTokens does not first ask whether this is Google's cloud. The library does, and keeps a "no" for ever,
// although GKE's server may take some seconds to know of a new pod.
func (t *transfer) metadataTokens() oauth2.TokenSource {
	signIn := t.newMetadataSignIn()
	server := metadata.NewClient(signIn.client)
	return explainedTokens(signIn, "the metadata server, as there is no serviceAccountKeySecret", func() (*oauth2.Token, error) {
		ctx, cancel := context.WithTimeout(context.Background(), metadataTimeout)
		defer cancel()
		answer, err := server.GetWithContext(ctx, "instance/service-accounts/default/token")
		if err != nil {
			return nil, err
		}
		var token oauth2.Token
		if json.Unmarshal([]byte(answer), &token) != nil || token.AccessToken == "" {
			return nil, errors.New("its answer is not a token")
		}
		token.Expiry = time.Now().Add(time.Duration(token.ExpiresIn) * time.Second)
		return &token, nil
	})
}

func (s *signIn) oauthContext() context.Context {
	return context.WithValue(context.Background(), oauth2.HTTPClient, s.client)
}

type tokenFunc func() (*oauth2.Token, error)

func (f tokenFunc) Token() (*oauth2.Token, error) { return f() }

// explainedTokens renews a token when it runs out, as it may during a transfer.
func explainedTokens(signIn *signIn, identity string, fetch tokenFunc) oauth2.TokenSource {
	return oauth2.ReuseTokenSource(nil, tokenFunc(func() (*oauth2.Token, error) {
		token, err := fetch()
		return token, signIn.explain(identity, err)
	}))
}
