package api

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/events"
)

const (
	maxUploadBytes = 1 << 30
	uploadTimeout  = 30 * time.Minute
)

// Uploaded is a file that a stored template's artifact argument can take by its key.
type Uploaded struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

func (s *Server) upload(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(uploadTimeout)) // A test's recorder has none.
	r.Body = http.MaxBytesReader(w, r.Body, maxUploadBytes)
	s.handle(s.storeUpload)(w, r)
}

func (s *Server) storeUpload(r *http.Request) (any, error) {
	tooLarge := invalid("the upload is over %d GiB", maxUploadBytes>>30)
	if r.ContentLength > maxUploadBytes {
		return nil, tooLarge
	}
	namespace, artifact := namespaceOf(r), pathValue(r, "artifact")
	if err := s.permitNamed(r, may("get", events.KindTemplate), namespace, nameOf(r)); err != nil {
		return nil, err
	}
	location, repository, err := s.Controller.Repositories.StoreOfArgument(r.Context(), namespace, nameOf(r), artifact)
	if err != nil {
		return nil, about(events.KindTemplate, nameOf(r), err)
	}
	file, name, err := uploadedFile(r)
	if err != nil {
		return nil, err
	}
	key := path.Join(uploadsFolder, namespace, uuid.NewString(), name)
	place, err := s.reach(r.Context(), namespace, location.WithKey(key), repository)
	if err != nil {
		return nil, err
	}
	err = s.Artifacts.Put(r.Context(), place, file)
	if _, isOver := errors.AsType[*http.MaxBytesError](err); isOver {
		return nil, tooLarge
	} else if err != nil {
		return nil, storeError(err)
	}
	return Uploaded{artifact, key}, nil
}

func uploadedFile(r *http.Request) (content io.Reader, name string, err error) {
	form, err := r.MultipartReader()
	for err == nil {
		part, partErr := form.NextPart()
		if err = partErr; err == nil && part.FormName() == "file" {
			name := path.Base(strings.ReplaceAll(part.FileName(), `\`, "/"))
			if name == "." || !fs.ValidPath(name) || !isText(name) || len(name) > 255 {
				return nil, "", invalid("file: needs a file name of 1 to 255 bytes")
			}
			return part, name, nil
		}
	}
	return nil, "", invalid(`the body must be multipart/form-data with a field "file": %v`, err)
}
