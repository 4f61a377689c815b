package registry

import (
	"context"
	"net/http"
	"regexp"

	"github.com/google/go-containerregistry/pkg/authn"
	googleauth "golang.org/x/oauth2/google"
)

var google = cloud{
	name: "Google Cloud", signIn: signInToGoogle,
	hosts: regexp.MustCompile(`^(?:[a-z0-9-]+-docker\.pkg\.dev|(?:(?:us|eu|asia|marketplace)\.)?gcr\.io)$`),
	// GKE sets no variable, so the chart sets the first. The second is for federation from another cloud.
	variables: []string{"GCE_METADATA_HOST", "GOOGLE_APPLICATION_CREDENTIALS"},
}

func signInToGoogle(ctx context.Context, _ string, _ *http.Client) (authn.AuthConfig, error) {
	source, err := googleauth.DefaultTokenSource(ctx, "https://www.googleapis.com/auth/cloud-platform")
	if err != nil {
		return authn.AuthConfig{}, err
	}
	token, err := source.Token()
	if err != nil {
		return authn.AuthConfig{}, err
	}
	return authn.AuthConfig{Username: "oauth2accesstoken", Password: token.AccessToken}, nil
}
