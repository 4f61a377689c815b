package app

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"

	"github.com/wakeline/wakeline/access"
)

// Callers says who bears a credential, and lets them in within their limits. A credential that is nobody's gives
// access.ErrUnknown. A sender is the address that a request is counted by.
type Callers struct {
	gate  *access.Gate
	guard guard
	// unverified limits, by sender, the webhooks whose signatures are yet to be checked.
	known, unverified *limiter
	attempts          *attempts
}

// What one sender's webhooks can cost before they are known.
const webhookRate, openWebhooks = 200, 200

func newCallers(gate *access.Gate, limits Limits, guard guard) *Callers {
	return &Callers{
		gate: gate, guard: guard, attempts: newAttempts(),
		known: newLimiter(limits), unverified: newLimiter(Limits{Rate: webhookRate, OpenRequests: openWebhooks}),
	}
}

// ByToken identifies a token's bearer.
func (c *Callers) ByToken(ctx context.Context, sender string, token access.Secret) (*access.Identity, error) {
	return c.attempts.try(sender, token, func() (*access.Identity, error) { return c.gate.Identify(ctx, token) })
}

// Webhook is a request that says it is from a Git host. Body is called only if the namespace has such clients.
type Webhook struct {
	Namespace string
	Header    map[string][]string
	Body      func() ([]byte, error)
}

// ByWebhook checks a signature. Failures do not count against the sender, which a Git host shares among all its users.
func (c *Callers) ByWebhook(ctx context.Context, sender string, hook Webhook) (*access.Identity, error) {
	leave, err := c.unverified.enter(sender)
	if err != nil {
		return nil, err
	}
	defer leave()
	return c.gate.IdentifyWebhook(ctx, hook.Namespace, hook.Header, hook.Body)
}

// Admit counts one request of an identity until leave is called.
func (c *Callers) Admit(identity *access.Identity) (caller *Caller, leave func(), err error) {
	leave, err = c.known.enter(identity.Name)
	if err != nil {
		return nil, nil, err
	}
	return &Caller{Identity: *identity}, leave, nil
}

// Refusal is what a caller is told who could not be identified or admitted.
func (c *Callers) Refusal(err error) error {
	if _, isPublic := errors.AsType[*Error](err); isPublic {
		return err
	}
	if refusal, isTold := errors.AsType[*access.Refusal](err); isTold {
		return Errorf(CodeUnauthenticated, "a valid token is required: %s", refusal.Reason)
	}
	if errors.Is(err, access.ErrUnknown) {
		return ErrUnauthenticated
	}
	return c.guard.undecided(err)
}

// IsSecret compares in constant time. Nothing matches an empty secret.
func IsSecret(given, wanted access.Secret) bool {
	givenSum, wantedSum := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(wanted))
	return subtle.ConstantTimeCompare(givenSum[:], wantedSum[:]) == 1 && wanted != ""
}
