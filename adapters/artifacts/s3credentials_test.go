package artifacts

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

// mockAWS is STS, the container's credential service and the instance's, which the environment then points at.
// The id of each key that it gives says how it was got.
func mockAWS(t *testing.T) (url string) {
	const never = "2999-01-01T00:00:00Z"
	asJSON := func(w http.ResponseWriter, id string) {
		fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": "s", "Token": "session", "Expiration": %q}`, id, never)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("RoleArn") == "forbidden" {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `<ErrorResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><Error><Code>AccessDenied</Code><Message>not trusted</Message></Error></ErrorResponse>`)
			return
		}
		fmt.Fprintf(w, `<%sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials><AccessKeyId>%s-by-%s</AccessKeyId>
			<SecretAccessKey>s</SecretAccessKey><SessionToken>session</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
			r.FormValue("Action"), r.FormValue("RoleArn"), r.FormValue("WebIdentityToken")+signer(r.Header.Get("Authorization")), never)
	})
	routes.HandleFunc("/container", func(w http.ResponseWriter, r *http.Request) { asJSON(w, "container-by-"+r.Header.Get("Authorization")) })
	routes.HandleFunc("/latest/api/token", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "token") })
	routes.HandleFunc("/latest/meta-data/iam/security-credentials/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "node") })
	routes.HandleFunc("/latest/meta-data/iam/security-credentials/node", func(w http.ResponseWriter, _ *http.Request) { asJSON(w, "instance") })
	url = serve(t, routes).URL
	t.Setenv("AWS_ENDPOINT_URL_STS", url)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
	return url
}

func signer(authorization string) string {
	_, credential, _ := strings.Cut(authorization, "Credential=")
	id, _, _ := strings.Cut(credential, "/")
	return id
}

func TestS3Credentials(t *testing.T) {
	aws, token := mockAWS(t), files{".": "jwt"}.make(t)
	static := events.S3Bucket{AccessKeySecret: secretOf("static\n"), SecretKeySecret: secretOf("s"), SessionTokenSecret: secretOf("session\n")}
	staticWithRole, sdk := static, events.S3Bucket{UseSDKCreds: true}
	staticWithRole.RoleARN = "role"
	webIdentity := map[string]string{"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": "pod"}
	profiles := files{".": "[team]\naws_access_key_id = profile\naws_secret_access_key = s\naws_session_token = session"}.make(t)
	for want, test := range map[string]struct {
		bucket      events.S3Bucket
		environment map[string]string
	}{
		"static":             {static, webIdentity},
		"role-by-static":     {staticWithRole, nil},
		"environment":        {sdk, map[string]string{"AWS_ACCESS_KEY_ID": "environment", "AWS_SECRET_ACCESS_KEY": "s", "AWS_SESSION_TOKEN": "session"}},
		"pod-by-jwt":         {sdk, webIdentity},
		"role-by-pod-by-jwt": {events.S3Bucket{RoleARN: "role"}, webIdentity},
		"container-by-jwt":   {sdk, map[string]string{"AWS_CONTAINER_CREDENTIALS_FULL_URI": aws + "/container", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": token}},
		"profile":            {sdk, map[string]string{"AWS_SHARED_CREDENTIALS_FILE": profiles, "AWS_PROFILE": "team"}},
		"instance":           {sdk, map[string]string{"AWS_EC2_METADATA_DISABLED": ""}},
	} {
		t.Run(want, func(t *testing.T) {
			for name, value := range test.environment {
				t.Setenv(name, value)
			}
			var seen recorder
			bucket := newBucket(t, seen.intercept)
			test.bucket.Endpoint, test.bucket.Bucket, test.bucket.Insecure = bucket.S3.Endpoint, "bucket", true
			bucket.S3.S3Bucket = test.bucket
			c := newClient(t)
			require.NoError(t, trySave(t, c, bucket))
			assert.Equal(t, want, signer(seen.header("PUT", "Authorization")))
			assert.Equal(t, "session", seen.header("PUT", "X-Amz-Security-Token"))

			c.SecretsOnly = true
			assert.Equal(t, test.bucket.AccessKeySecret != nil, trySave(t, c, bucket) == nil, "the service lends its identity to nobody")
		})
	}
}

func TestCredentialsThatFailSayWhy(t *testing.T) {
	mockAWS(t)
	c, bucket := newClient(t), newBucket(t, nil)
	bucket.S3.RoleARN = "forbidden"
	assert.ErrorContains(t, trySave(t, c, bucket), "assume role forbidden: not trusted")
	bucket.S3.AccessKeySecret = nil
	assert.ErrorContains(t, trySave(t, c, bucket), "must both be given")
	bucket.S3.SecretKeySecret = nil
	assert.ErrorContains(t, trySave(t, c, bucket), "the environment has no AWS credentials")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", files{".": "[default]\nrole_arn = role"}.make(t))
	assert.ErrorContains(t, trySave(t, c, bucket), "the profile has no keys")
}
