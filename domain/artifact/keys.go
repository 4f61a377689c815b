package artifact

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// uploadsFolder has a folder for each namespace.
const uploadsFolder = "uploads"

// UploadKey is where a file that is uploaded to a namespace goes. id is the upload's own.
func UploadKey(namespace, id, name string) string {
	return path.Join(uploadsFolder, namespace, id, name)
}

var keyTag = regexp.MustCompile(`\{\{ *(.*?) *\}\}`)

// owns reports whether a key of the operator's bucket lies where only the namespace's workflows write by default.
// A history is no proof: a manifest may name any key, and a pod may report an output that it never wrote.
func (o Operator) owns(namespace, key string, owners Owners) (bool, error) {
	// Azure reads a backslash as a slash, so the key must be the namespace's either way.
	if slashed := strings.ReplaceAll(key, `\`, "/"); slashed != key {
		owned, err := o.owns(namespace, slashed, owners)
		if err != nil || !owned {
			return false, err
		}
	}
	key = strings.Trim(key, "/")
	segments := strings.Split(key, "/")
	if !fs.ValidPath(key) {
		return false, nil
	}
	if segments[0] == uploadsFolder {
		return len(segments) > 2 && segments[1] == namespace, nil
	}
	tags := tagsIn(segments, o.Repository.KeyFormat)
	if owner := tags["workflow.namespace"]; owner != "" {
		return owner == namespace, nil
	}
	uid, name := tags["workflow.uid"], tags["workflow.name"]
	podName, namesPod := tags["pod.name"]
	if uid == "" && (name == "" || namesPod && !strings.HasPrefix(podName, name)) {
		return false, nil
	}
	// Workflows of one name share their folder, whatever their namespaces.
	namespaces, err := owners(uid, name)
	isForeign := func(other string) bool { return other != namespace }
	return len(namespaces) > 0 && !slices.ContainsFunc(namespaces, isForeign), err
}

// tagsIn gives what the tags of a key format stand for in a key, or nil if the key does not fit the format. Only a tag
// that is a whole segment says whose a key is: a-b-c may be of the namespace a or a-b.
func tagsIn(segments []string, keyFormat string) map[string]string {
	format := strings.Split(strings.Trim(keyFormat, "/"), "/")
	if len(segments) < len(format) {
		return nil
	}
	tags := map[string]string{}
	for i, written := range format {
		if !fits(segments[i], written) {
			return nil
		}
		if tag := keyTag.FindStringSubmatch(written); tag != nil && tag[0] == written {
			tags[tag[1]] = segments[i]
		}
	}
	return tags
}

func fits(segment, format string) bool {
	literals := keyTag.Split(format, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	matched, err := regexp.MatchString("^"+strings.Join(literals, ".*")+"$", segment)
	return err == nil && matched
}
