package artifacts

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/wakeline/wakeline/events"
)

func (t *transfer) s3Credentials(bucket events.S3Bucket) (*credentials.Credentials, error) {
	identity, err := t.s3Identity(bucket)
	if err != nil || bucket.RoleARN == "" {
		return identity, err
	}
	region := awsRegion(bucket)
	return credentials.New(&assumedRole{caller: identity, STSAssumeRole: credentials.STSAssumeRole{
		STSEndpoint: stsEndpoint(region),
		Options: credentials.STSAssumeRoleOptions{
			RoleARN:         bucket.RoleARN,
			RoleSessionName: "wakeline",
			Location:        cmp.Or(region, "us-east-1"),
		},
	}}), nil
}

// s3Identity is the keys that the bucket names, or else the process's own, with or without useSDKCreds, as in Argo.
func (t *transfer) s3Identity(bucket events.S3Bucket) (*credentials.Credentials, error) {
	keys, err := t.secrets(bucket.AccessKeySecret, bucket.SecretKeySecret, bucket.SessionTokenSecret)
	if err != nil {
		return nil, err
	}
	access, secret, token := strings.TrimSpace(keys[0]), strings.TrimSpace(keys[1]), strings.TrimSpace(keys[2])
	switch {
	case access != "" && secret != "":
		return credentials.NewStaticV4(access, secret, token), nil
	case access != "" || secret != "" || token != "":
		return nil, errors.New("accessKeySecret and secretKeySecret must both be given, and not be empty")
	case t.SecretsOnly:
		return nil, fmt.Errorf("the bucket names no accessKeySecret, and %w", errNoOwnIdentity)
	}
	return t.ownIdentity(awsRegion(bucket))
}

// ownIdentity picks one source in the AWS SDK's order. The library's chain would hide why that source failed.
func (t *transfer) ownIdentity(region string) (*credentials.Credentials, error) {
	switch {
	case os.Getenv("AWS_ACCESS_KEY_ID") != "":
		t.conceal(os.Getenv("AWS_SECRET_ACCESS_KEY"))
		t.conceal(os.Getenv("AWS_SESSION_TOKEN"))
		return credentials.NewEnvAWS(), nil
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		return credentials.NewIAM(stsEndpoint(region)), nil
	case os.Getenv("AWS_SHARED_CREDENTIALS_FILE") != "":
		return t.profileIdentity()
	case os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "" || os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		return credentials.NewIAM(""), nil
	case strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		return nil, errors.New("the bucket names no accessKeySecret, and the environment has no AWS credentials")
	}
	return credentials.NewIAM(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")), nil
}

// profileIdentity is used only if a variable names the file: ~/.aws may be the step's image's, and meant for the step.
func (t *transfer) profileIdentity() (*credentials.Credentials, error) {
	identity := credentials.NewFileAWSCredentials("", "")
	keys, err := identity.GetWithContext(&credentials.CredContext{Client: t.newSignIn().client})
	if err != nil {
		return nil, fmt.Errorf("AWS_SHARED_CREDENTIALS_FILE: %w", err)
	}
	if keys.AccessKeyID == "" {
		return nil, errors.New("AWS_SHARED_CREDENTIALS_FILE: the profile has no keys; for role_arn, give the bucket a roleARN")
	}
	t.conceal(keys.SecretAccessKey)
	t.conceal(keys.SessionToken)
	return identity, nil
}

func awsRegion(bucket events.S3Bucket) string {
	return cmp.Or(bucket.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
}

func stsEndpoint(region string) string {
	switch endpoint := os.Getenv("AWS_ENDPOINT_URL_STS"); {
	case endpoint != "":
		return endpoint
	case region == "":
		return credentials.DefaultSTSRoleEndpoint
	case strings.HasPrefix(region, "cn-"):
		return "https://sts." + region + ".amazonaws.com.cn"
	}
	return "https://sts." + region + ".amazonaws.com"
}

// assumedRole renews the caller's credentials whenever it renews the role's, since a transfer may outlast both.
type assumedRole struct {
	credentials.STSAssumeRole
	caller *credentials.Credentials
}

func (a *assumedRole) RetrieveWithCredContext(context *credentials.CredContext) (credentials.Value, error) {
	caller, err := a.caller.GetWithContext(context)
	if err != nil {
		return credentials.Value{}, err
	}
	a.Options.AccessKey = caller.AccessKeyID
	a.Options.SecretKey = caller.SecretAccessKey
	a.Options.SessionToken = caller.SessionToken
	role, err := a.STSAssumeRole.RetrieveWithCredContext(context)
	if err != nil {
		return role, fmt.Errorf("assume role %s: %w", a.Options.RoleARN, err)
	}
	return role, nil
}
