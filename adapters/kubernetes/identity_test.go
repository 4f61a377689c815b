package kubernetes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/shim/protocol"
)

func TestOnlyATokenThatIsBoundToAPodAndMeantForWorkersIdentifiesOne(t *testing.T) {
	type status = authenticationv1.TokenReviewStatus
	identify := func(change func(*status)) (pod.Identity, error) {
		review := authenticationv1.TokenReview{Status: status{
			Authenticated: true, Audiences: []string{protocol.IdentityAudience},
			User: authenticationv1.UserInfo{
				Username: "system:serviceaccount:team:default",
				Extra:    map[string]authenticationv1.ExtraValue{extraPodName: {"w"}, extraPodUID: {"uid"}},
			},
		}}
		change(&review.Status)
		return serve(t, script{"POST tokenreviews": review}).IdentifyPod(t.Context(), "token")
	}
	identity, err := identify(func(*status) {})
	require.NoError(t, err)
	assert.Equal(t, pod.Identity{Namespace: "team", Name: "w", UID: "uid"}, identity)
	for name, change := range map[string]func(*status){
		"refused":            func(s *status) { s.Authenticated = false },
		"for the API server": func(s *status) { s.Audiences = nil },
		"a person's":         func(s *status) { s.User.Username = "team:alice" },
		"bound to no pod":    func(s *status) { s.User.Extra = nil },
	} {
		_, err := identify(change)
		assert.ErrorIs(t, err, pod.ErrNotAPod, name)
	}
	_, err = serve(t, script{"POST tokenreviews": failure(403, metav1.StatusReasonForbidden, "no")}).IdentifyPod(t.Context(), "token")
	require.Error(t, err)
	assert.NotErrorIs(t, err, pod.ErrNotAPod, "Wakeline's own lack of a right says nothing of the token")
}
