package registry

import (
	"context"
	"errors"
	"net/http"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/google/go-containerregistry/pkg/authn"
)

// The region's form keeps out ACCOUNT.dkr.ecr.s3.amazonaws.com, which is anybody's bucket.
var ecrHost = regexp.MustCompile(
	`^\d{12}\.dkr[.-]ecr(?:-fips)?\.([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:amazonaws\.com|amazonaws\.com\.cn|on\.aws)$`)

var aws = cloud{
	name: "AWS", hosts: ecrHost, signIn: signInToECR,
	// EKS sets the first for a service account's role, and the second for Pod Identity.
	variables: []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI"},
}

// signInToECR uses the SDK's own client, since Pod Identity's agent has a link-local address.
func signInToECR(ctx context.Context, host string, _ *http.Client) (authn.AuthConfig, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(ecrHost.FindStringSubmatch(host)[1]))
	if err != nil {
		return authn.AuthConfig{}, err
	}
	granted, err := ecr.NewFromConfig(settings).GetAuthorizationToken(ctx, nil)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	if len(granted.AuthorizationData) == 0 || granted.AuthorizationData[0].AuthorizationToken == nil {
		return authn.AuthConfig{}, errors.New("ECR gave no token")
	}
	return authn.AuthConfig{Auth: *granted.AuthorizationData[0].AuthorizationToken}, nil
}
