package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

func (s *Server) artifactRoutes(router *routes) {
	read := may("get", events.KindWorkflow)
	router.post("/upload-artifacts/{namespace}/{name}/{artifact}", may("create", events.KindWorkflow), s.upload)
	for route, direction := range map[string]string{"/artifacts": "outputs", "/input-artifacts": "inputs"} {
		router.get(route+"/{namespace}/{name}/{node}/{artifact}", read, s.download(direction, false))
		router.get(route+"-by-uid/{uid}/{node}/{artifact}", read.onceFound(), s.download(direction, false))
		for _, owner := range []string{"workflows/{name}", "archived-workflows/{uid}"} {
			files := "/artifact-files/{namespace}/" + owner + "/{node}/" + direction + "/{artifact}"
			router.get(files, read, s.download(direction, true))
			router.get(files+"/*", read, s.download(direction, true))
		}
	}
}

// download serves what a workflow wrote so that no browser runs it, or gives it the API's origin.
func (s *Server) download(direction string, browses bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; base-uri 'none'; frame-ancestors 'none'")
		w.Header().Set("Cache-Control", "no-store")
		place, err := s.findArtifact(r, direction)
		if err == nil && !strings.HasSuffix(r.URL.Path, "/") {
			err = s.sendFile(w, r, place)
		} else if err == nil {
			err = controller.ErrNotFound
		}
		if errors.Is(err, controller.ErrNotFound) {
			err = s.sendFolder(w, r, place, browses)
		}
		if err != nil {
			s.refuse(w, r, err)
		}
	}
}

func (s *Server) findArtifact(r *http.Request, direction string) (Place, error) {
	stream, err := s.ownerOfArtifact(r)
	if err != nil {
		return Place{}, err
	}
	state, err := controller.LoadWorkflow(r.Context(), s.Store, stream)
	if err != nil {
		return Place{}, err
	}
	id, name, within := pathValue(r, "node"), pathValue(r, "artifact"), strings.TrimSuffix(pathValue(r, "*"), "/")
	node, err := nodeOfAnyRun(r, state.Workflow, id)
	if err != nil {
		return Place{}, err
	}
	if direction == "outputs" && slices.Contains(node.DeletedArtifacts, name) {
		return Place{}, notFound("artifactGC has deleted %q", name) // Its key may be a later workflow's by now.
	}
	artifacts := map[string][]events.Artifact{"inputs": node.InputArtifacts, "outputs": node.Outputs.Artifacts}[direction]
	at := slices.IndexFunc(artifacts, func(a events.Artifact) bool { return a.Name == name })
	if at < 0 {
		return Place{}, notFound("node %q has no artifact %q among its %s", id, name, direction)
	}
	location := artifacts[at].Location
	if within != "" {
		if !fs.ValidPath(within) || !isText(within) || location.Key() == "" {
			return Place{}, invalid("%q is not a path inside the artifact", within)
		}
		location = location.WithKey(path.Join(location.Key(), within))
	}
	return s.reach(r.Context(), stream.Namespace, location, state.Repository)
}

// nodeOfAnyRun gives the latest node with an ID, which a retry uses again. `run` counts from 1, and leaves out later runs.
func nodeOfAnyRun(r *http.Request, state *history.Workflow, id string) (*history.Node, error) {
	q := &queryReader{Values: r.URL.Query()}
	var runs [][]*history.Node
	for _, earlier := range state.EarlierRuns {
		runs = append(runs, earlier.Nodes)
	}
	runs = append(runs, state.Nodes)
	for _, nodes := range slices.Backward(runs[:min(len(runs), cmp.Or(q.count("run"), len(runs)))]) {
		if at := slices.IndexFunc(nodes, func(n *history.Node) bool { return n.ID == id }); at >= 0 {
			return nodes[at], q.err
		}
	}
	return nil, notFound("workflow %q has no node %q", state.Stream.Name, id)
}

func (s *Server) ownerOfArtifact(r *http.Request) (events.Stream, error) {
	uid := pathValue(r, "uid")
	if uid == "" {
		listing, err := s.find(r, events.KindWorkflow, false)
		return listing.Stream, err
	}
	missing := about(events.KindWorkflow, uid, controller.ErrNotFound)
	if uuid.Validate(uid) != nil {
		return events.Stream{}, missing
	}
	heads, err := s.Store.Heads(r.Context(), uid)
	if err != nil || len(heads) == 0 {
		return events.Stream{}, cmp.Or(err, missing)
	}
	stream := heads[0].Stream
	if stream.Kind != events.KindWorkflow || cmp.Or(namespaceOf(r), stream.Namespace) != stream.Namespace {
		return events.Stream{}, missing
	}
	return stream, s.permit(r, may("get", stream.Kind), stream.Namespace)
}

// storeError shows the caller a store's own reason, which is about the caller's bucket and credentials.
func storeError(err error) error {
	if errors.Is(err, controller.ErrNotFound) || errors.Is(err, context.Canceled) {
		return err
	}
	return &Error{Code: codeUnavailable, Message: "the artifact's store: " + err.Error()}
}

func (s *Server) sendFile(w http.ResponseWriter, r *http.Request, place Place) error {
	body, size, err := s.Artifacts.Open(r.Context(), place)
	if err != nil {
		return storeError(err)
	}
	defer body.Close() //nolint:errcheck // It is only read.
	name := path.Base(cmp.Or(place.Key(), pathValue(r, "artifact")))
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	if size >= 0 {
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	}
	control := http.NewResponseController(w)
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // A test's recorder has none.
	for err == nil {
		_ = control.SetWriteDeadline(time.Now().Add(streamWriteTimeout))
		_, err = io.CopyN(w, body, 256<<10)
	}
	if !errors.Is(err, io.EOF) {
		panic(http.ErrAbortHandler) // Half a file must not pass for a whole one.
	}
	return nil
}

// Files are the paths of all the files under a folder of an artifact.
type Files struct {
	Files []string `json:"files"`
	// EmptyFolders have no file in them. The folder itself is ".".
	EmptyFolders []string `json:"emptyFolders,omitempty"`
}

// filesOf takes sorted paths, among which a folder's ends in a slash, or is empty for the top.
func filesOf(paths []string) Files {
	listing := Files{Files: []string{}}
	for i, name := range paths {
		isFolder := name == "" || strings.HasSuffix(name, "/")
		hasContents := i+1 < len(paths) && strings.HasPrefix(paths[i+1], name)
		if !isFolder {
			listing.Files = append(listing.Files, name)
		} else if !hasContents {
			listing.EmptyFolders = append(listing.EmptyFolders, path.Clean(name))
		}
	}
	return listing
}

var folderPage = template.Must(template.New("").Funcs(template.FuncMap{"link": EscapePath}).Parse(
	`<!doctype html><meta charset="utf-8"><ul>{{range .}}<li><a href="./{{link .}}">{{.}}</a></li>{{end}}</ul>`))

// EscapePath escapes all but the slashes.
func EscapePath(plain string) string { return strings.ReplaceAll(url.PathEscape(plain), "%2F", "/") }

func (s *Server) sendFolder(w http.ResponseWriter, r *http.Request, place Place, browses bool) error {
	var files []string
	if key := place.Key(); key != "" {
		keys, err := s.Artifacts.List(r.Context(), place)
		if err != nil && !errors.Is(err, controller.ErrNotFound) {
			return storeError(err)
		}
		for _, found := range keys {
			files = append(files, strings.TrimPrefix(found, path.Clean(key)+"/"))
		}
		slices.Sort(files)
	}
	switch {
	case len(files) == 0:
		return notFound("there is nothing at the key %q; it may have been deleted", place.Key())
	case !browses:
		return invalid("the artifact is a folder of files, which /artifact-files and `wakeline cp` give")
	case !strings.HasSuffix(r.URL.Path, "/"):
		w.Header().Set("Location", (&url.URL{Path: fmt.Sprintf("./%s/", path.Base(r.URL.Path)), RawQuery: r.URL.RawQuery}).String())
		w.WriteHeader(http.StatusTemporaryRedirect)
	case strings.Contains(r.Header.Get("Accept"), "application/json"):
		writeJSON(w, http.StatusOK, filesOf(files))
	default:
		for i, file := range files {
			files[i] = strings.SplitAfterN(file, "/", 2)[0]
		}
		files = slices.DeleteFunc(files, func(name string) bool { return name == "" })
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = folderPage.Execute(w, slices.Compact(files)) // Only a caller that has gone makes it fail.
	}
	return nil
}
