package checkout

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"

	"github.com/wakeline/wakeline/events"
)

// publishedKeys are the SSH host keys of the public services, for images that have no known_hosts.
var publishedKeys = map[string]string{
	"github.com":              "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl",
	"gitlab.com":              "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAfuCHKVTjquxvt6CM6tdG4SLp1Btn/nOeHHE5UOzRdf",
	"bitbucket.org":           "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIIazEu89wgQZ4bqs3d63QSMzYVa0MuJ2e2gKTKqu+UUO",
	"ssh.dev.azure.com":       azureKey,
	"vs-ssh.visualstudio.com": azureKey,
}

const azureKey = "ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAABAQC7Hr1oTWqNqOlzGJOfGJ4NakVyIzf1rXYd4d7wo6jBlkLvCA4odBlL0mDUyZ0/QUfTTqeu+tm22gOsv+VrVTMk6vwRU75gY/y9ut5Mb3bR5BV58dKXyq9A9UeB5Cakehn5Zgm6x1mKoVyf+FFn26iYqXJRgzIZZcZ5V6hrE0Qg39kZm4az48o0AUbf6Sp4SLdvnuMa2sVNwHBboS7EJkm57XQPVU3/QpyNLHbWDdzwtrlS+ez30S3AdYhLKEOxAG8weOnyrtLJAUen9mTkol8oII1edf7mWWbWVf0nBmly21+nZcmCTISQBtdcyPaEno7fFQMDD26/s0lfKob4Kw8H"

// access is how to get into a repository and its submodules.
type access struct {
	origin        *transport.Endpoint
	basic         githttp.BasicAuth
	key           ssh.Signer
	ignoreHostKey bool
}

func newAccess(source events.Git, secret func(*events.SecretKey) (string, error)) (access, error) {
	origin, err := transport.NewEndpoint(source.Repo)
	if err != nil {
		return access{}, errors.New("repo is not the URL of a repository")
	}
	user, userErr := secret(source.UsernameSecret)
	password, passwordErr := secret(source.PasswordSecret)
	key, keyErr := secret(source.SSHPrivateKeySecret)
	if err := cmp.Or(userErr, passwordErr, keyErr); err != nil {
		return access{}, err
	}
	a := access{origin: origin, ignoreHostKey: source.InsecureIgnoreHostKey}
	a.basic.Username, a.basic.Password = strings.TrimRight(user, "\r\n"), strings.TrimRight(password, "\r\n")
	if key != "" {
		a.key, err = ssh.ParsePrivateKey([]byte(key))
		if err != nil {
			return access{}, fmt.Errorf("sshPrivateKeySecret: %w", err)
		}
	}
	return a, nil
}

// to gives the password only to the repository's own host. An SSH key can serve any host, since none learns it.
func (a access) to(address string) (transport.AuthMethod, error) {
	endpoint, err := transport.NewEndpoint(address)
	if err != nil {
		return nil, err
	}
	isHTTP := endpoint.Protocol == "https" || endpoint.Protocol == "http" && a.origin.Protocol == "http"
	isOwnHost := endpoint.Host == a.origin.Host && (endpoint.Port == a.origin.Port || a.origin.Protocol == "ssh")
	switch {
	case endpoint.Protocol == "file" && a.origin.Protocol != "file":
		return nil, errors.New("a remote repository names a local one")
	case endpoint.Protocol == "ssh":
		return a.overSSH(endpoint)
	case isHTTP && isOwnHost && a.basic != githttp.BasicAuth{}:
		return &a.basic, nil
	}
	return nil, nil
}

func (a access) overSSH(endpoint *transport.Endpoint) (transport.AuthMethod, error) {
	if a.key == nil {
		return nil, errors.New("a repository that is reached by SSH needs sshPrivateKeySecret")
	}
	auth := &gitssh.PublicKeys{User: cmp.Or(endpoint.User, "git"), Signer: a.key}
	if a.ignoreHostKey {
		auth.HostKeyCallback = ssh.InsecureIgnoreHostKey()
		return auth, nil
	}
	// The library's error is that there is no known_hosts, or none that it can read.
	known, unread := gitssh.NewKnownHostsDb()
	if unread == nil {
		port := strconv.Itoa(cmp.Or(endpoint.Port, gitssh.DefaultPort))
		auth.HostKeyAlgorithms = known.HostKeyAlgorithms(net.JoinHostPort(endpoint.Host, port))
	}
	if len(auth.HostKeyAlgorithms) > 0 {
		auth.HostKeyCallback = known.HostKeyCallback()
		return auth, nil
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(publishedKeys[endpoint.Host]))
	if err != nil {
		return nil, errors.Join(
			fmt.Errorf("the SSH host key of %s is not known: list it in a file that SSH_KNOWN_HOSTS names", endpoint.Host),
			unread,
		)
	}
	auth.HostKeyCallback, auth.HostKeyAlgorithms = ssh.FixedHostKey(key), []string{key.Type()}
	if key.Type() == ssh.KeyAlgoRSA {
		auth.HostKeyAlgorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	return auth, nil
}
