package pages

import (
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Artifact is one of a step's. View is the address that fills a frame with it, and Href the page that has that frame.
type Artifact struct {
	Key, Direction, Name, Size, SHA256 string
	IsDeleted                          bool
	Href, View, Download               string
}

func (r *run) artifactsOf(n *history.Node) (shown []Artifact) {
	stream, run := r.state.Stream, r.runOf(n)
	add := func(direction string, artifacts []events.Artifact) {
		for _, artifact := range artifacts {
			key := direction + "s/" + url.PathEscape(artifact.Name)
			within := "/" + url.PathEscape(n.ID) + "/" + key
			one := Artifact{
				Key: key, Direction: direction, Name: artifact.Name, SHA256: artifact.SHA256,
				IsDeleted: direction == "output" && slices.Contains(n.DeletedArtifacts, artifact.Name),
				Href:      r.With("tab", "artifact", "artifact", key),
				View:      r.To(pathOf(stream)+"/artifacts"+within, "uid", stream.UID, "run", run),
				Download:  r.To("/artifact-files/"+stream.Namespace+"/archived-workflows/"+stream.UID+within, "run", run),
			}
			if artifact.Size != nil {
				one.Size = projections.SizeText(artifact.Size)
			}
			shown = append(shown, one)
		}
	}
	add("input", n.InputArtifacts)
	add("output", n.Outputs.Artifacts)
	return shown
}

// runOf numbers the earlier run that a retry has since left a node in. It is empty for one that is still in the tree.
func (r *run) runOf(n *history.Node) string {
	isSame := func(other *history.Node) bool { return other.Serial == n.Serial }
	for i, earlier := range r.latest.EarlierRuns {
		if slices.ContainsFunc(earlier.Nodes, isSame) {
			return strconv.Itoa(i + 1)
		}
	}
	return ""
}

// artifact is the selected step's that the address names, or nil.
func (r *run) artifact() *Artifact {
	if r.selected == nil || r.selected.Latest().Node == nil {
		return nil
	}
	for _, artifact := range r.artifactsOf(r.selected.Latest().Node) {
		if artifact.Key == r.Query.Get("artifact") {
			artifact.Href = r.With("tab", "", "artifact", "")
			return &artifact
		}
	}
	return nil
}

// FramedPolicy is Policy for what a page shows in a frame.
var FramedPolicy = strings.Replace(Policy, "frame-ancestors 'none'", "frame-ancestors 'self'", 1)

// Files is what the frame shows of a folder, or of what cannot be shown.
type Files struct {
	Links []Link
	Note  string
}

// Render writes the whole document.
func (files Files) Render(w io.Writer, f Frame) error {
	return pages()["files"].ExecuteTemplate(w, "framed", Page{Frame: f, Body: files})
}
