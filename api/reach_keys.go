package api

import (
	"context"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// uploadsFolder has a folder for each namespace.
const uploadsFolder = "uploads"

var keyTag = regexp.MustCompile(`\{\{ *(.*?) *\}\}`)

// owns reports whether a key of the operator's bucket lies where only the namespace's workflows write by default.
// A history is no proof: a manifest may name any key, and a pod may report an output that it never wrote.
func (s *Server) owns(ctx context.Context, namespace, key string) (bool, error) {
	key = strings.Trim(key, "/")
	segments, format := strings.Split(key, "/"), strings.Split(strings.Trim(s.Controller.Policy.Repository.KeyFormat, "/"), "/")
	switch {
	case !fs.ValidPath(key):
		return false, nil
	case segments[0] == uploadsFolder:
		return len(segments) > 2 && segments[1] == namespace, nil
	case len(segments) < len(format):
		return false, nil
	}
	// Only a tag that is a whole segment says whose a key is: a-b-c may be of the namespace a or a-b.
	named := map[string]string{}
	for i, written := range format {
		fits := "^" + strings.Join(mapped(keyTag.Split(written, -1), regexp.QuoteMeta), ".*") + "$"
		if matched, err := regexp.MatchString(fits, segments[i]); !matched {
			return false, err
		}
		if tag := keyTag.FindStringSubmatch(written); tag != nil && tag[0] == written {
			named[tag[1]] = segments[i]
		}
	}
	return s.ownsFolder(ctx, namespace, named)
}

func mapped(texts []string, change func(string) string) []string {
	for i := range texts {
		texts[i] = change(texts[i])
	}
	return texts
}

// ownsFolder goes by what the tags of the key format stand for in a key.
func (s *Server) ownsFolder(ctx context.Context, namespace string, named map[string]string) (bool, error) {
	if owner := named["workflow.namespace"]; owner != "" {
		return owner == namespace, nil
	}
	if uid := named["workflow.uid"]; uid != "" {
		heads, err := s.Store.Heads(ctx, uid)
		return slices.ContainsFunc(heads, func(head controller.Head) bool { return head.Stream.Namespace == namespace }), err
	}
	name := named["workflow.name"]
	if pod, has := named["pod.name"]; name == "" || !isText(name) || has && !strings.HasPrefix(pod, name) {
		return false, nil
	}
	// Workflows of one name share their folder, whatever their namespaces.
	namesakes, err := s.Store.List(ctx, projections.Query{Kind: events.KindWorkflow, Scope: projections.ScopeAll, Name: name})
	foreign := func(listing projections.Listing) bool { return listing.Stream.Namespace != namespace }
	return len(namesakes) > 0 && !slices.ContainsFunc(namesakes, foreign), err
}
