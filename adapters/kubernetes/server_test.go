package kubernetes

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// script has an API server's answer to each call, such as "POST pods" or "GET log". An answer is a failure or an object.
type script map[string]any

func failure(code int32, reason metav1.StatusReason, message string) metav1.Status {
	return metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: message,
	}
}

// serve gives a Cluster whose server follows the script. Every call in the script must be made, and no other.
func serve(t *testing.T, answers script) *Cluster {
	made := map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := r.Method + " " + path.Base(strings.TrimSuffix(r.URL.Path, "/"+objectName))
		answer, scripted := answers[call]
		if call == "GET "+objectNamespace {
			answer = metav1.PartialObjectMetadata{}
		} else {
			assert.True(t, scripted, "unexpected call: %s", call)
		}
		made[call] = true
		w.Header().Set("Content-Type", "application/json")
		if status, fails := answer.(metav1.Status); fails {
			w.WriteHeader(int(status.Code))
		}
		assert.NoError(t, json.NewEncoder(w).Encode(answer))
	}))
	t.Cleanup(func() {
		server.Close()
		for call := range answers {
			assert.True(t, made[call], "missing call: %s", call)
		}
	})
	cluster, err := New(&rest.Config{Host: server.URL}, "ours", nil)
	require.NoError(t, err)
	return cluster
}
