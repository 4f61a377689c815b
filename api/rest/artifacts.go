package rest

import (
	"cmp"
	"errors"
	"html/template"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
)

const (
	maxUploadBytes = 1 << 30
	uploadTimeout  = 30 * time.Minute
)

type artifactRoutes struct{ artifacts *app.Artifacts }

func (a artifactRoutes) mount(routes *web.Routes) {
	routes.Post("/upload-artifacts/{namespace}/{name}/{artifact}", web.JSON(a.upload))
	for route, direction := range map[string]string{"/artifacts": "outputs", "/input-artifacts": "inputs"} {
		file, browse := a.download(direction, false), a.download(direction, true)
		routes.Get(route+"/{namespace}/{name}/{node}/{artifact}", file)
		routes.Get(route+"-by-uid/{uid}/{node}/{artifact}", file)
		for _, owner := range []string{"workflows/{name}", "archived-workflows/{uid}"} {
			files := "/artifact-files/{namespace}/" + owner + "/{node}/" + direction + "/{artifact}"
			routes.Get(files, browse)
			routes.Get(files+"/*", browse)
		}
	}
}

// download serves what a workflow wrote so that no browser runs it, or gives it the API's origin.
func (a artifactRoutes) download(direction string, browses bool) web.Handler {
	return func(c *web.Call) error {
		c.W.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; base-uri 'none'; frame-ancestors 'none'")
		q := c.Query()
		request := app.ArtifactRequest{
			Ref: c.Ref(), Node: c.Param("node"), Artifact: c.Param("artifact"), Input: direction == "inputs",
			Run: q.Count("run"), Path: c.Param("*"),
		}
		request.UID = cmp.Or(c.Param("uid"), request.UID)
		if strings.HasSuffix(c.URL.Path, "/") {
			request.Path = cmp.Or(request.Path, "/")
		}
		if q.Err != nil {
			return q.Err
		}
		found, err := a.artifacts.Open(c.Context(), c.Caller, request)
		switch {
		case err != nil:
			return err
		case found.Content != nil:
			sendFile(c, found)
		case browses:
			sendFolder(c, found.Paths)
		default:
			return app.Invalid("the artifact is a folder of files, which /artifact-files and `wakeline cp` give")
		}
		return nil
	}
}

func sendFile(c *web.Call, file app.Artifact) {
	defer file.Content.Close() //nolint:errcheck // It is only read.
	header := c.W.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	if file.Size >= 0 {
		header.Set("Content-Length", strconv.FormatInt(file.Size, 10))
	}
	out := patientWriter{c.W}
	defer out.finish()
	var err error
	for err == nil {
		out.extend()
		_, err = io.CopyN(c.W, file.Content, 256<<10)
	}
	abortUnless(errors.Is(err, io.EOF))
}

func filesOf(paths []string) wire.Files {
	listing := wire.Files{Files: []string{}}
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

var folderPage = template.Must(template.New("").Funcs(template.FuncMap{"link": wire.EscapePath}).Parse(
	`<!doctype html><meta charset="utf-8"><ul>{{range .}}<li><a href="./{{link .}}">{{.}}</a></li>{{end}}</ul>`))

func sendFolder(c *web.Call, paths []string) {
	switch {
	case !strings.HasSuffix(c.URL.Path, "/"):
		inside := url.URL{Path: "./" + path.Base(c.URL.Path) + "/", RawQuery: c.URL.RawQuery}
		c.W.Header().Set("Location", inside.String())
		c.W.WriteHeader(http.StatusTemporaryRedirect)
	case strings.Contains(c.Header.Get("Accept"), "application/json"):
		c.WriteJSON(http.StatusOK, filesOf(paths))
	default:
		var entries []string
		for _, name := range paths {
			if name != "" {
				entries = append(entries, strings.SplitAfterN(name, "/", 2)[0])
			}
		}
		c.W.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = folderPage.Execute(c.W, slices.Compact(entries)) // Only a caller that has gone makes it fail.
	}
}

func (a artifactRoutes) upload(c *web.Call) (wire.Uploaded, error) {
	tooLarge := app.Invalid("the upload is over %d GiB", maxUploadBytes>>30)
	if c.ContentLength > maxUploadBytes {
		return wire.Uploaded{}, tooLarge
	}
	request := app.UploadRequest{Template: c.Named(), Artifact: c.Param("artifact")}
	request.Open = func() (string, io.Reader, error) { return uploadedFile(c) }
	key, err := a.artifacts.Upload(c.Context(), c.Caller, request)
	if _, isOver := errors.AsType[*http.MaxBytesError](err); isOver {
		return wire.Uploaded{}, tooLarge
	}
	return wire.Uploaded{Name: request.Artifact, Key: key}, err
}

func uploadedFile(c *web.Call) (name string, content io.Reader, _ error) {
	const wanted = `the body must be multipart/form-data with a field "file": %v`
	c.ReadWithin(uploadTimeout)
	c.Body = http.MaxBytesReader(c.W, c.Body, maxUploadBytes)
	form, err := c.MultipartReader()
	if err != nil {
		return "", nil, app.Invalid(wanted, err)
	}
	for {
		part, err := form.NextPart()
		if err != nil {
			return "", nil, app.Invalid(wanted, err)
		}
		if part.FormName() == "file" {
			return part.FileName(), part, nil
		}
	}
}
