// Package respell rewrites the fields that earlier releases of Argo had to today's spelling. It edits a file's text,
// so all else stays byte for byte. An edit is kept only if the manifest then means what it did before.
package respell

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/spec"
)

// Change is about one field.
type Change struct {
	// Place names the file, and the document if there are several.
	Place string `json:"source"`
	Path  string `json:"path"`
	// Now is the field that takes the value. It is empty for a field that is removed.
	Now string `json:"now,omitempty"`
	// ByHand says that the field is still there.
	ByHand bool `json:"byHand,omitempty"`
}

// File gives the new content of a file of YAML or JSON, and its changes. path is only for those.
func File(path string, content []byte) ([]byte, []Change, error) {
	before, err := read(path, content)
	if err != nil || len(before.fields) == 0 {
		return content, nil, err
	}
	charset := charsetOf(content)
	text, err := charset.NewDecoder().Bytes(content)
	if err != nil {
		return content, nil, err
	}
	var edited []byte
	for _, document := range split(text) {
		edited = append(edited, respell(document)...)
	}
	edited, err = charset.NewEncoder().Bytes(edited)
	if err != nil {
		return content, nil, err
	}
	after, err := read(path, edited)
	if err != nil || !after.means(before) {
		edited, after = content, before
	}
	return edited, changesBetween(before, after), nil
}

func charsetOf(content []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(content, []byte("\xef\xbb\xbf")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(content, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(content, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return unicode.UTF8
}

var documentStart = regexp.MustCompile(`(?m)^(%[^\n]*\n)*---(\s|$)`)

// split lets each edit be checked by parsing only its own document.
func split(text []byte) (documents [][]byte) {
	start := 0
	for _, marker := range documentStart.FindAllIndex(text, -1) {
		documents, start = append(documents, text[start:marker[0]]), marker[0]
	}
	return append(documents, text[start:])
}

// respell makes one edit after another, and passes over a field for which it has none that is right.
func respell(text []byte) []byte {
	now, err := read("", text)
	if err != nil {
		return text
	}
	for next := 0; next < len(now.fields); {
		edited := editField(text, next)
		after, err := read("", edited)
		isProgress := len(after.fields) < len(now.fields) || len(edited) < len(text)
		if err == nil && isProgress && after.means(now) {
			text, now = edited, after
		} else {
			next++
		}
	}
	return text
}

// reading is what a text says.
type reading struct {
	manifests []manifestfile.Manifest
	roots     []*yaml.Node
	fields    []placedField
}

type placedField struct {
	spec.FormerField
	place string
	// item counts the text's objects from 0.
	item int
}

func read(path string, text []byte) (r reading, _ error) {
	items, err := manifestfile.Items(path, text)
	for i, item := range items {
		r.manifests = append(r.manifests, manifestfile.Decode(item.Kind, item.Document))
		r.roots = append(r.roots, item.Root())
		if r.manifests[i].Header == nil {
			continue
		}
		blank := reflect.New(reflect.TypeOf(r.manifests[i].Value).Elem()).Interface()
		for _, found := range item.FormerFields(blank) {
			r.fields = append(r.fields, placedField{found, item.Place, i})
		}
	}
	return r, err
}

func (r reading) means(other reading) bool {
	return slices.EqualFunc(r.manifests, other.manifests, func(a, b manifestfile.Manifest) bool {
		first, _ := json.Marshal(a.Value) // It was decoded by its JSON names.
		second, _ := json.Marshal(b.Value)
		return bytes.Equal(first, second) && len(a.DecodeFaults.Refusals()) == len(b.DecodeFaults.Refusals())
	})
}

func changesBetween(before, after reading) (changes []Change) {
	for _, was := range before.fields {
		change := Change{Place: was.place, Path: was.Path, Now: was.Successor.Name}
		if was.Successor.Member != "" {
			change.Now += "." + was.Successor.Member
		}
		change.ByHand = slices.ContainsFunc(after.fields, func(is placedField) bool {
			return is.item == was.item && is.Path == was.Path
		})
		changes = append(changes, change)
	}
	return changes
}
