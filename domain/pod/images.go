package pod

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// WithImages names the images that are not given as `make images` does: by Image's tag, and a word after it.
func (s Shim) WithImages() (Shim, error) {
	if s.ArtifactsImage != "" && s.ActionsImage != "" {
		return s, nil
	}
	if strings.Contains(s.Image, "@") {
		return s, errors.New("a digest does not say where the images with the other programs are")
	}
	tagged := s.Image
	if !strings.Contains(path.Base(tagged), ":") {
		tagged += ":latest"
	}
	s.ArtifactsImage, s.ActionsImage = cmp.Or(s.ArtifactsImage, tagged+"-artifacts"), cmp.Or(s.ActionsImage, tagged+"-actions")
	return s, nil
}

func (s Shim) artifactsImage() string { return cmp.Or(s.ArtifactsImage, s.Image) }

func (s Shim) actionsImage() string { return cmp.Or(s.ActionsImage, s.Image) }

// Owns reports whether an image is one of Wakeline's. Each has the shim, and the same user.
func (s Shim) Owns(image string) bool {
	return image == s.Image || image == s.artifactsImage() || image == s.actionsImage()
}

// holds reports whether an image has the shim, or the program that moves artifacts.
func (s Shim) holds(image, program string) bool {
	return program == protocol.ImagePath && s.Owns(image) || program == transfer.ImagePath && image == s.artifactsImage()
}
