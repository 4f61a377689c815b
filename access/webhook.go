package access

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"slices"

	"sigs.k8s.io/yaml"
)

// WebhookSecret is Argo's Secret of a namespace's webhook clients. Each key is the service account that a client acts as.
const WebhookSecret = "argo-workflows-webhook-clients"

type webhookClient struct {
	Type    string `json:"type"`
	Secret  Secret `json:"secret"`
	account string
}

// webhookProofs say where each type of client puts the body's signature, or the secret itself.
var webhookProofs = map[string]struct{ signatureHeader, secretHeader string }{
	"github":          {signatureHeader: "X-Hub-Signature-256"},
	"gitlab":          {secretHeader: "X-Gitlab-Token"},
	"bitbucket":       {signatureHeader: "X-Hub-Signature", secretHeader: "X-Hook-UUID"},
	"bitbucketserver": {signatureHeader: "X-Hub-Signature"},
}

// IsWebhook reports whether a request claims to be from a Git host.
func IsWebhook(header http.Header) bool {
	return header.Get("X-Hub-Signature-256")+header.Get("X-Hub-Signature")+header.Get("X-Gitlab-Token")+header.Get("X-Hook-UUID") != ""
}

// sent reports whether the request is the client's, and gives the body's signature if that is the proof.
func (c webhookClient) sent(header http.Header, body []byte) (signature Secret, sent bool) {
	shows := func(name string, wanted Secret) bool {
		return name != "" && digestOf(Secret(header.Get(name))) == digestOf(wanted)
	}
	proof := webhookProofs[c.Type]
	mac := hmac.New(sha256.New, []byte(c.Secret))
	mac.Write(body)
	signature = Secret("sha256=" + hex.EncodeToString(mac.Sum(nil)))
	if shows(proof.signatureHeader, signature) {
		return signature, true
	}
	return "", shows(proof.secretHeader, c.Secret)
}

// IdentifyWebhook gives the namespace's client that sent a request, or ErrUnknown. body is called only if there are clients.
func (g *Gate) IdentifyWebhook(ctx context.Context, namespace string, header http.Header, body func() ([]byte, error)) (*Identity, error) {
	if !isNamespace(namespace) || g.options.ReadSecret == nil {
		return nil, ErrUnknown
	}
	clients, err := g.webhooks.get(ctx, namespace, func(ctx context.Context) ([]webhookClient, error) {
		data, err := g.options.ReadSecret(ctx, namespace, WebhookSecret)
		return readWebhookClients(data), err
	})
	if err != nil {
		return nil, err
	} else if len(clients) == 0 {
		return nil, ErrUnknown
	}
	content, err := body()
	if err != nil {
		return nil, err
	}
	for _, client := range clients {
		if signature, sent := client.sent(header, content); sent {
			return g.webhookIdentity(namespace, client.account, signature), nil
		}
	}
	return nil, ErrUnknown
}

func (g *Gate) webhookIdentity(namespace, account string, signature Secret) *Identity {
	user := ServiceAccount(namespace, account)
	identity := &Identity{Name: "webhook:" + user.Name, Claims: Claims{Subject: user.Name}, Signature: signature}
	if g.options.Cluster == nil {
		identity.Grants = []Grant{{RoleSubmitter, []string{namespace}}}
	} else {
		identity.Users = []User{user}
	}
	return identity
}

// readWebhookClients leaves out one that cannot be read or has no secret, so that it shuts out no other and lets nobody in.
func readWebhookClients(data map[string][]byte) (clients []webhookClient) {
	for _, account := range slices.Sorted(maps.Keys(data)) {
		client := webhookClient{account: account}
		if yaml.Unmarshal(data[account], &client) == nil && client.Secret != "" {
			clients = append(clients, client)
		}
	}
	return clients
}
