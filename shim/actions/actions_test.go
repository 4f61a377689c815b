package actions

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/artifacts"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

const token = "s3cr3t"

func secretHeader(name, key string, optional bool) spec.HTTPHeader {
	return spec.HTTPHeader{Name: name, ValueFrom: &spec.HeaderFrom{SecretKeyRef: &events.SecretKey{Name: "api", Key: key, Optional: optional}}}
}

// try gives the result as the shim would capture it.
func try(t *testing.T, template spec.HTTP) (string, error) {
	var stdout strings.Builder
	err := call(t.Context(), template, func(key events.SecretKey) (string, error) {
		value, found := map[string]string{"token": token + "\n", "broken": token + "\nmore"}[key.Key]
		if !found && !key.Optional {
			return "", errors.New("no such key")
		} else if !found {
			return "", os.ErrNotExist
		}
		return value, nil
	}, &stdout)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestARequestHasEveryField(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s %q %q %q %q\n", r.Method, r.Host, r.URL, r.Header["X-Two"], r.Header["X-Key"], r.Header["X-Absent"], body)
	})
	template := spec.HTTP{Method: "PUT", URL: url + "/a?b=c", Body: "$(text)", Headers: []spec.HTTPHeader{
		{Name: "host", Value: "other.test"}, {Name: "X-Two", Value: "1"}, {Name: "x-two", Value: "2"},
		secretHeader("X-Key", "token", false), secretHeader("X-Absent", "none", true),
	}}
	result, err := try(t, template)
	require.NoError(t, err)
	assert.Equal(t, `PUT other.test /a?b=c ["1" "2"] ["s3cr3t"] [] "$(text)"`+"\n", result)

	template.Method, template.Body, template.BodyFrom = "", "", &spec.HTTPBody{Bytes: []byte{0, 255}}
	result, err = try(t, template)
	require.NoError(t, err)
	assert.Regexp(t, `^GET .* "\\x00\\xff"`, result)
}

func TestAResponseIsJudged(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-State", "gone")
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"count": 3}`)
	})
	for condition, reason := range map[string]string{
		"":                           "received non-2xx response code: 404",
		"response.statusCode == 404": "",
		"response.statusCode == 200": "successCondition 'response.statusCode == 200' evaluated false",
		"response.statusCode":        "successCondition 'response.statusCode': it gave 404, not true or false",
		`response.headers["X-State"][0] == "gone" && response.headers.Get("x-state") == "gone"`: "",
		`jsonpath(response.body, "$.count") == 3 && response.body contains "count"`:             "",
		`request.method == "POST" && request.body == "b" && request.url startsWith "http"`:      "",
		`request.headers["X-Plain"][0] == "p" && len(request.headers) == 1`:                     "",
	} {
		result, err := try(t, spec.HTTP{
			Method: "POST", URL: url, Body: "b", SuccessCondition: condition,
			Headers: []spec.HTTPHeader{{Name: "X-Plain", Value: "p"}, secretHeader("X-Key", "token", false)},
		})
		assert.JSONEq(t, `{"count": 3}`, result, condition)
		if reason == "" {
			assert.NoError(t, err, condition)
		} else {
			assert.EqualError(t, err, reason)
		}
	}
}

func TestAFaultyTemplateSendsNothing(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	for reason, template := range map[string]spec.HTTP{
		"http.successCondition: ":                {SuccessCondition: "1 +"},
		"http.timeoutSeconds: ":                  {TimeoutSeconds: new(int64(0))},
		"invalid method":                         {Method: "G T"},
		"http.headers.X-Key: no such key":        {Headers: []spec.HTTPHeader{secretHeader("X-Key", "none", false)}},
		`invalid header field value for "X-Key"`: {Headers: []spec.HTTPHeader{secretHeader("X-Key", "broken", false)}},
	} {
		template.URL = url
		_, err := try(t, template)
		require.ErrorContains(t, err, reason)
		assert.NotContains(t, err.Error(), token)
	}
}

func TestAResponseIsWholeOrRefused(t *testing.T) {
	largest := strings.Repeat("x", protocol.MaxActionResultBytes)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		for _, err := fmt.Fprint(w, largest); err == nil && r.URL.Path == "/endless"; {
			_, err = fmt.Fprint(w, largest)
		}
	})
	result, err := try(t, spec.HTTP{URL: url})
	require.NoError(t, err)
	assert.Len(t, result, len(largest))
	result, err = try(t, spec.HTTP{URL: url + "/endless"})
	require.EqualError(t, err, "the body of the 200 response is larger than the 2 MiB that this result may have")
	assert.Empty(t, result)
}

func TestTheTimeoutCoversTheBody(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	_, err := try(t, spec.HTTP{URL: url, TimeoutSeconds: new(int64(1))})
	assert.ErrorContains(t, err, "Client.Timeout")
}

func TestACertificateIsCheckedUnlessSkipped(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	_, err := try(t, spec.HTTP{URL: server.URL})
	require.ErrorContains(t, err, "certificate")
	_, err = try(t, spec.HTTP{URL: server.URL, InsecureSkipVerify: true})
	assert.NoError(t, err)
}

func TestASecretHeaderFollowsNoRedirectToAnotherServer(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		fmt.Fprint(w, r.Header.Get("X-Plain"), r.Header.Get("X-Key"))
	}
	first, other := serve(t, echo), serve(t, echo)
	for to, seen := range map[string]string{first: "p" + token, other: "p"} {
		result, err := try(t, spec.HTTP{URL: first + "?to=" + to, Headers: []spec.HTTPHeader{{Name: "X-Plain", Value: "p"}, secretHeader("x-key", "token", false)}})
		require.NoError(t, err)
		assert.Equal(t, seen, result)
	}
}

func TestKeysAreTransformedInOrder(t *testing.T) {
	store := artifacts.Client{Folder: t.TempDir()}
	require.NoError(t, os.Mkdir(filepath.Join(store.Folder, "in"), 0o700))
	for _, key := range []string{"in/a.csv", "in/b.txt", "in/c.csv", "other.csv"} {
		require.NoError(t, os.WriteFile(filepath.Join(store.Folder, key), nil, 0o600))
	}
	run := func(key string, expressions ...string) (string, error) {
		action := pod.DataAction{Source: events.Location{Folder: &events.Folder{Key: key}}}
		for _, source := range expressions {
			action.Transformation = append(action.Transformation, spec.Transformation{Expression: source})
		}
		var stdout strings.Builder
		err := transform(t.Context(), action, store, &stdout)
		return stdout.String(), err
	}
	result, err := run("in", `filter(data, {# endsWith ".csv"})`, `map(data, {{"file": sprig.base(#)}})`)
	require.NoError(t, err)
	assert.JSONEq(t, `[{"file": "a.csv"}, {"file": "c.csv"}]`, result)
	result, err = run("nothing")
	require.NoError(t, err)
	assert.JSONEq(t, "[]", result)

	_, err = run("in", "len(data)", "data[0]")
	require.ErrorContains(t, err, "error processing data step 1: ")
	result, err = run("in", `map(data, {repeat(#, 160000)})`)
	require.ErrorContains(t, err, "the transformed data is larger than the 2 MiB")
	assert.False(t, json.Valid([]byte(result)))
}
