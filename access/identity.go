// Package access says who bears a credential, and what they may do. What nothing grants is denied.
package access

import (
	"errors"
	"strings"
	"time"
)

// ErrUnknown is a credential that is nobody's. Any other error means that there was no telling.
var ErrUnknown = errors.New("the credential is not valid")

// Admin is the name of whoever bears the service's own token. Every other name starts with its kind and a colon.
const Admin = "admin"

// Identity is a caller.
type Identity struct {
	// Name is the actor in histories.
	Name string
	Claims
	// Grants and Users are its rights: roles, and the users of the cluster whose RBAC it has.
	Grants []Grant
	Users  []User
	// Lack says why somebody whom the provider knows has no right at all.
	Lack string
	// Signature is that of a webhook's body. It is the same whenever that body is signed with the same secret.
	Signature Secret
}

// Claims are what a credential's issuer says of its bearer.
type Claims struct {
	Issuer            string    `json:"issuer,omitempty"`
	Subject           string    `json:"subject"`
	Groups            []string  `json:"groups,omitempty"`
	FullName          string    `json:"name,omitempty"`
	Email             string    `json:"email,omitempty"`
	EmailVerified     bool      `json:"emailVerified,omitempty"`
	PreferredUsername string    `json:"preferredUsername,omitempty"`
	Expires           time.Time `json:"-"`

	// Other has the values of the other claims that rules name.
	Other map[string][]string `json:"other,omitempty"`
	// Account is the service account that Argo's rules have chosen, as NAMESPACE/NAME.
	Account string `json:"account,omitempty"`
	// GroupsWithheld says why there are no Groups, though the bearer has some.
	GroupsWithheld string `json:"-"`
}

// User is somebody as Kubernetes knows them.
type User struct {
	Name, UID string
	Groups    []string
	Extra     map[string][]string
}

const accountPrefix = "system:serviceaccount:"

// ServiceAccount is the user that Kubernetes takes the account's tokens for.
func ServiceAccount(namespace, name string) User {
	return User{
		Name:   accountPrefix + namespace + ":" + name,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
	}
}

// Account gives nothing for a user who is no service account.
func (u User) Account() (namespace, name string) {
	if rest, is := strings.CutPrefix(u.Name, accountPrefix); is {
		namespace, name, _ = strings.Cut(rest, ":")
	}
	return namespace, name
}

// Secret is a credential, which cannot be printed or encoded by mistake.
type Secret string

func (Secret) String() string { return "[hidden]" }

// GoString hides it from %#v.
func (s Secret) GoString() string { return s.String() }

// MarshalText hides it from JSON.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
