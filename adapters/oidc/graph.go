package oidc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/oauth2"
)

const (
	tooManyGroups = "there are too many groups for the provider's token"
	// groupsPerCheck is Microsoft Graph's limit.
	groupsPerCheck = 20
)

var errNoPermission = errors.New("the application lacks Microsoft Graph's permission User.Read to look them up")

// graph asks Microsoft Graph about the person who has signed in. Its host is from the provider's own description, and
// never from a token.
type graph struct {
	client *http.Client
	host   string
	tokens *oauth2.Token
}

// groupsAmong gives those of the groups that the person is in, directly or not, or else why that cannot be known.
func (g graph) groupsAmong(ctx context.Context, wanted []string) (groups []string, withheld string, _ error) {
	ids := slices.DeleteFunc(slices.Clone(wanted), func(group string) bool { return uuid.Validate(group) != nil })
	if g.host == "" || len(ids) == 0 {
		return nil, tooManyGroups + ", and only Entra's can be looked up, by their IDs", nil
	}
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), groupsPerCheck) {
		found, err := g.check(ctx, some)
		if errors.Is(err, errNoPermission) {
			return nil, tooManyGroups + ", and " + err.Error(), nil
		} else if err != nil {
			return nil, "", fmt.Errorf("look groups up in Microsoft Graph: %w", err)
		}
		groups = append(groups, found...)
	}
	if len(groups) == 0 {
		withheld = "no rule names one of the groups"
	}
	return groups, withheld, nil
}

func (g graph) check(ctx context.Context, ids []string) ([]string, error) {
	question, _ := json.Marshal(map[string][]string{"groupIds": ids}) // Strings always encode.
	address := "https://" + g.host + "/v1.0/me/checkMemberGroups"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	g.tokens.SetAuthHeader(request)
	response, err := g.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, errNoPermission
	default:
		return nil, fmt.Errorf("it answered %s", response.Status)
	}
	var answer struct {
		Value []string `json:"value"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer)
	return answer.Value, err
}
