package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/shim/protocol"
)

// How a review names the service account of a token, and the pod that the token is bound to.
const (
	accountPrefix = "system:serviceaccount:"
	extraPodName  = "authentication.kubernetes.io/pod-name"
	extraPodUID   = "authentication.kubernetes.io/pod-uid"
)

// IdentifyPod asks by a TokenReview, which refuses the token of a pod that is gone.
func (c *Cluster) IdentifyPod(ctx context.Context, token string) (pod.Identity, error) {
	if token == "" {
		return pod.Identity{}, pod.ErrNotAPod
	}
	question := &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{protocol.IdentityAudience}},
	}
	review, err := c.tokens.TokenReviews().Create(ctx, question, metav1.CreateOptions{})
	if err != nil {
		return pod.Identity{}, fmt.Errorf("TokenReview: %w", classifyRead(err))
	}
	user := review.Status.User
	account, isAccount := strings.CutPrefix(user.Username, accountPrefix)
	namespace, _, _ := strings.Cut(account, ":")
	names, uids := user.Extra[extraPodName], user.Extra[extraPodUID]
	// An authenticator that knows nothing of audiences answers with none.
	isForWorkers := review.Status.Authenticated && slices.Contains(review.Status.Audiences, protocol.IdentityAudience)
	if !isForWorkers || !isAccount || len(names) != 1 || len(uids) != 1 {
		return pod.Identity{}, pod.ErrNotAPod
	}
	return pod.Identity{Namespace: namespace, Name: names[0], UID: uids[0]}, nil
}
