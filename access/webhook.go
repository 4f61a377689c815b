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

// IsWebhook reports whether a request claims to be from a Git host.
func IsWebhook(header http.Header) bool {
	return header.Get("X-Hub-Signature-256")+header.Get("X-Hub-Signature")+header.Get("X-Gitlab-Token")+header.Get("X-Hook-UUID") != ""
}

func (c webhookClient) sent(header http.Header, body []byte) bool {
	shows := func(name string, wanted Secret) bool { return digestOf(Secret(header.Get(name))) == digestOf(wanted) }
	signs := func(name string) bool {
		mac := hmac.New(sha256.New, []byte(c.Secret))
		mac.Write(body)
		return shows(name, Secret("sha256="+hex.EncodeToString(mac.Sum(nil))))
	}
	switch c.Type {
	case "github":
		return signs("X-Hub-Signature-256")
	case "gitlab":
		return shows("X-Gitlab-Token", c.Secret)
	case "bitbucket":
		return shows("X-Hook-UUID", c.Secret) || signs("X-Hub-Signature")
	case "bitbucketserver":
		return signs("X-Hub-Signature")
	}
	return false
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
	at := slices.IndexFunc(clients, func(client webhookClient) bool { return client.sent(header, content) })
	if at < 0 {
		return nil, ErrUnknown
	}
	user := ServiceAccount(namespace, clients[at].account)
	identity := &Identity{Name: "webhook:" + user.Name, Claims: Claims{Subject: user.Name}, Users: []User{user}}
	if g.options.Cluster == nil {
		identity.Users, identity.Grants = nil, []Grant{{RoleSubmitter, []string{namespace}}}
	}
	return identity, nil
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
