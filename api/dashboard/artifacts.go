package dashboard

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/api/dashboard/pages"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
)

const (
	// Text is cut at mostTextShown. No more than mostUnpacked is read of anything else, or of an archive.
	mostTextShown, mostUnpacked = 2 << 20, 256 << 20
	mostFilesListed             = 2_000
	// sandboxPolicy lets a report run its own scripts, in an origin that has no cookie and can load nothing.
	sandboxPolicy = "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; " +
		"img-src data: blob:; font-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'self'"
)

var markupTypes = map[string]string{".html": "text/html; charset=utf-8", ".htm": "text/html; charset=utf-8", ".svg": "image/svg+xml"}

// artifactViews fill the frame in which a workflow's page shows an artifact.
type artifactViews struct {
	site
	artifacts *app.Artifacts
}

func (a artifactViews) mount(routes *web.Routes) {
	routes.With(a.refuseInFrame).Get("/workflows/{namespace}/{name}/artifacts/{node}/{direction}/{artifact}", a.show)
}

func (a artifactViews) refuseInFrame(c *web.Call, refusal *app.Error) {
	a.writeInFrame(c, web.StatusOf(refusal), pages.Files{Note: refusal.Message})
}

func (a artifactViews) writeInFrame(c *web.Call, status int, files pages.Files) {
	c.W.Header().Set("Content-Type", "text/html; charset=utf-8")
	c.W.Header().Set("Content-Security-Policy", pages.FramedPolicy)
	c.W.WriteHeader(status)
	_ = files.Render(c.W, a.frameOf(c)) // Only a caller that has gone makes it fail.
}

// show takes the query's `path` inside a folder, and its `entry` inside an archive.
func (a artifactViews) show(c *web.Call) error {
	q := c.Query()
	request := app.ArtifactRequest{
		Ref: c.Ref(), Node: c.Param("node"), Artifact: c.Param("artifact"), Input: c.Param("direction") == "inputs",
		Run: q.Count("run"), Path: q.Get("path"),
	}
	if q.Err != nil {
		return q.Err
	}
	found, err := a.artifacts.Open(c.Context(), c.Caller, request)
	if err != nil {
		return err
	}
	if found.Content == nil {
		a.list(c, "path", slices.DeleteFunc(found.Paths, func(name string) bool { return name == "" || strings.HasSuffix(name, "/") }))
		return nil
	}
	defer found.Content.Close() //nolint:errcheck // It is only read.
	content := bufio.NewReader(found.Content)
	if typeOf(content) == "application/x-gzip" {
		return a.showArchive(c, content)
	}
	return showFile(c, found.Name, content)
}

func typeOf(content *bufio.Reader) string {
	start, _ := content.Peek(512) // A file may be shorter.
	return http.DetectContentType(start)
}

func (a artifactViews) list(c *web.Call, key string, names []string) {
	files := pages.Files{}
	for _, name := range names[:min(len(names), mostFilesListed)] {
		files.Links = append(files.Links, pages.Link{Text: name, Href: a.frameOf(c).With(key, name)})
	}
	if len(names) > mostFilesListed {
		files.Note = fmt.Sprintf("Only its first %d files are listed.", mostFilesListed)
	} else if len(names) == 0 {
		files.Note = "It has no file."
	}
	a.writeInFrame(c, http.StatusOK, files)
}

// showArchive shows the entry that is asked for. Otherwise it shows the file that was packed, or lists the folder.
func (a artifactViews) showArchive(c *web.Call, packed io.Reader) error {
	const unreadable = "it cannot be shown as a tar archive of up to %d MiB (%v); download it"
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return app.Invalid(unreadable, mostUnpacked>>20, err)
	}
	wanted, archive := c.Query().Get("entry"), tar.NewReader(io.LimitReader(unpacked, mostUnpacked))
	var names []string
	for isFirst := true; wanted != "" || len(names) <= mostFilesListed; isFirst = false {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return app.Invalid(unreadable, mostUnpacked>>20, err)
		}
		isFile := entry.Typeflag == tar.TypeReg
		if isFile && (entry.Name == wanted || (isFirst && wanted == "" && !strings.Contains(entry.Name, "/"))) {
			return showFile(c, entry.Name, bufio.NewReader(archive))
		} else if isFile && wanted == "" {
			names = append(names, entry.Name)
		}
	}
	if wanted != "" {
		return app.Errorf(app.CodeNotFound, "the archive has no file %s", url.PathEscape(wanted))
	}
	a.list(c, "entry", names)
	return nil
}

// showFile goes by a name only for markup. Whatever the type, a browser gives it none of the dashboard's rights.
func showFile(c *web.Call, name string, content *bufio.Reader) error {
	mediaType := typeOf(content)
	limit := int64(mostUnpacked)
	if strings.HasPrefix(mediaType, "text/") {
		mediaType = cmp.Or(markupTypes[strings.ToLower(path.Ext(name))], "text/plain; charset=utf-8")
	} else if !strings.HasPrefix(mediaType, "image/") {
		return app.Invalid("%s is not text, an image or an HTML page; download it", name)
	}
	if strings.HasPrefix(mediaType, "text/plain") {
		limit = mostTextShown
	}
	c.W.Header().Set("Content-Type", mediaType)
	c.W.Header().Set("Content-Security-Policy", sandboxPolicy)
	c.WriteWithin(int(limit))
	if _, err := io.Copy(c.W, io.LimitReader(content, limit)); err != nil {
		panic(http.ErrAbortHandler) // Half of a file must not pass for the whole.
	}
	if _, err := content.Peek(1); err == nil {
		fmt.Fprintf(c.W, "\n\n[It is cut here, at %d MiB. Download it to read the rest.]\n", limit>>20)
	}
	return nil
}
