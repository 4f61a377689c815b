package kubernetes

import (
	"context"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/access"
)

// Reviewer is an access.Cluster. It needs the rights of the ClusterRole system:auth-delegator.
type Reviewer struct {
	tokens authenticationclient.AuthenticationV1Interface
	rights authorizationclient.AuthorizationV1Interface
}

// NewReviewer makes no call yet.
func NewReviewer(config *rest.Config) (_ *Reviewer, err error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS = "wakeline", -1 // The API's own limits bound the calls.
	r := &Reviewer{}
	r.tokens, err = authenticationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	r.rights, err = authorizationclient.NewForConfig(config)
	return r, err
}

// ReviewToken takes the tokens that the API server itself would.
func (r *Reviewer) ReviewToken(ctx context.Context, token access.Secret) (access.User, error) {
	question := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: string(token)}}
	review, err := r.tokens.TokenReviews().Create(ctx, question, metav1.CreateOptions{})
	if err != nil {
		return access.User{}, fmt.Errorf("TokenReview: %w", err)
	} else if !review.Status.Authenticated {
		return access.User{}, access.ErrUnknown
	}
	found := review.Status.User
	user := access.User{Name: found.Username, UID: found.UID, Groups: found.Groups, Extra: map[string][]string{}}
	for key, values := range found.Extra {
		user.Extra[key] = values
	}
	return user, nil
}

// ReviewAccess asks about Argo's resources and Wakeline's, which RBAC decides on whether or not their definitions are installed.
func (r *Reviewer) ReviewAccess(ctx context.Context, user access.User, action access.Action) (bool, error) {
	about := &authorizationv1.ResourceAttributes{
		Group:     "argoproj.io",
		Verb:      action.Verb,
		Namespace: action.Namespace,
		Name:      action.Name,
	}
	about.Resource, about.Subresource, _ = strings.Cut(action.Resource, "/")
	if about.Resource == "pods" {
		about.Group = ""
	}
	if about.Resource == "notifiers" {
		about.Group = "wakeline.io"
	}
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: about,
		User:               user.Name,
		UID:                user.UID,
		Groups:             user.Groups,
		Extra:              map[string]authorizationv1.ExtraValue{},
	}}
	for key, values := range user.Extra {
		question.Spec.Extra[key] = values
	}
	review, err := r.rights.SubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("SubjectAccessReview: %w", err)
	}
	return review.Status.Allowed, nil
}
