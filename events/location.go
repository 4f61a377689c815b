package events

import "slices"

// Location is where an artifact's bytes are. One field is set. The names are Argo's, but for Folder.
type Location struct {
	S3     *S3           `json:"s3,omitempty"`
	GCS    *GCS          `json:"gcs,omitempty" level:"2"`
	Azure  *Azure        `json:"azure,omitempty" level:"2"`
	HTTP   *HTTPLocation `json:"http,omitempty"`
	Git    *Git          `json:"git,omitempty"`
	Raw    *Raw          `json:"raw,omitempty"`
	Folder *Folder       `json:"folder,omitempty"`
}

// SecretKey names a credential in the workflow's namespace. Its value never enters the history.
type SecretKey struct {
	Name     string `json:"name"`
	Key      string `json:"key"`
	Optional bool   `json:"optional,omitempty"`
}

// HTTPLocation is read with GET and written with PUT.
type HTTPLocation struct {
	URL     string    `json:"url"`
	Headers []Header  `json:"headers,omitempty"`
	Auth    *HTTPAuth `json:"auth,omitempty"`
	// SaveStreamViaFile sends an archive with its length, for servers that take no chunked body.
	SaveStreamViaFile bool `json:"saveStreamViaFile,omitempty"`
}

// Header is one header of a request.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// HTTPAuth is how a request proves who sends it.
type HTTPAuth struct {
	BasicAuth  BasicAuth  `json:"basicAuth,omitzero"`
	ClientCert ClientCert `json:"clientCert,omitzero"`
	OAuth2     OAuth2     `json:"oauth2,omitzero"`
}

// BasicAuth is a user's name and password.
type BasicAuth struct {
	UsernameSecret *SecretKey `json:"usernameSecret,omitempty"`
	PasswordSecret *SecretKey `json:"passwordSecret,omitempty"`
}

// ClientCert is a TLS certificate and its key.
type ClientCert struct {
	ClientCertSecret *SecretKey `json:"clientCertSecret,omitempty"`
	ClientKeySecret  *SecretKey `json:"clientKeySecret,omitempty"`
}

// OAuth2 is the client credentials flow.
type OAuth2 struct {
	ClientIDSecret     *SecretKey      `json:"clientIDSecret,omitempty"`
	ClientSecretSecret *SecretKey      `json:"clientSecretSecret,omitempty"`
	TokenURLSecret     *SecretKey      `json:"tokenURLSecret,omitempty"`
	Scopes             []string        `json:"scopes,omitempty"`
	EndpointParams     []EndpointParam `json:"endpointParams,omitempty"`
}

// EndpointParam is a further field of the request for a token.
type EndpointParam struct {
	Key   string `json:"key"`
	Value string `json:"value,omitempty"`
}

// Git is a checkout. It can only be read.
type Git struct {
	Repo              string   `json:"repo"`
	Revision          string   `json:"revision,omitempty"`
	Branch            string   `json:"branch,omitempty"`
	SingleBranch      bool     `json:"singleBranch,omitempty"`
	Depth             int      `json:"depth,omitempty"`
	Fetch             []string `json:"fetch,omitempty"`
	DisableSubmodules bool     `json:"disableSubmodules,omitempty"`

	BasicAuth
	SSHPrivateKeySecret   *SecretKey `json:"sshPrivateKeySecret,omitempty"`
	InsecureIgnoreHostKey bool       `json:"insecureIgnoreHostKey,omitempty"`
	InsecureSkipTLS       bool       `json:"insecureSkipTLS,omitempty"`
}

// Raw is a file's text, in the manifest itself.
type Raw struct {
	Data string `json:"data"`
}

// Folder is a key in the folder store of `run` and `dev`. No manifest can name it.
type Folder struct {
	Key string `json:"key"`
}

// IsZero reports whether the location is nowhere.
func (l Location) IsZero() bool { return l == Location{} }

// IsAmbiguous reports whether more than one field is set.
func (l Location) IsAmbiguous() bool {
	count := len(l.objects())
	for _, isSet := range []bool{l.HTTP != nil, l.Git != nil, l.Raw != nil, l.Folder != nil} {
		if isSet {
			count++
		}
	}
	return count > 1
}

// Key is the name within a bucket or the folder store, and empty for any other location.
func (l Location) Key() string {
	if l.Folder != nil {
		return l.Folder.Key
	}
	return l.Bucket().Key
}

// WithKey is another object of the same store.
func (l Location) WithKey(key string) Location {
	switch {
	case l.InBucket():
		return l.objects()[0].withKey(key)
	case l.Folder != nil:
		l.Folder = &Folder{Key: key}
	}
	return l
}

// Secrets lists the credentials that the location names.
func (l Location) Secrets() []*SecretKey {
	var keys []*SecretKey
	for _, object := range l.objects() {
		keys = append(keys, object.secrets()...)
	}
	if l.HTTP != nil && l.HTTP.Auth != nil {
		basic, cert, oauth := l.HTTP.Auth.BasicAuth, l.HTTP.Auth.ClientCert, l.HTTP.Auth.OAuth2
		keys = append(keys, basic.UsernameSecret, basic.PasswordSecret, cert.ClientCertSecret, cert.ClientKeySecret,
			oauth.ClientIDSecret, oauth.ClientSecretSecret, oauth.TokenURLSecret)
	}
	if git := l.Git; git != nil {
		keys = append(keys, git.UsernameSecret, git.PasswordSecret, git.SSHPrivateKeySecret)
	}
	return slices.DeleteFunc(keys, func(key *SecretKey) bool { return key == nil })
}
