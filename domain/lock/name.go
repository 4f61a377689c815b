// Package lock holds the rules of mutexes, semaphores and the limits on running workflows.
//
// Each lock is a stream. A workflow queues for it, takes it and gives it up in the transaction that
// records the same in its own history, so no crash leaves a lock with a holder that has ended.
package lock

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// Type says where a lock's limit comes from.
type Type string

// The types of lock.
const (
	Mutex       Type = "Mutex"
	ConfigMap   Type = "ConfigMap"
	Database    Type = "Database"
	Parallelism Type = "Parallelism"
)

// Name identifies a lock. Its text is NAMESPACE/TYPE/KEY, and a ConfigMap's key is NAME/KEY.
type Name struct {
	Namespace string
	Type      Type
	Key       string
}

// maxKeyBytes holds a ConfigMap's longest name and key.
const maxKeyBytes = 512

// Running is the limit on the running workflows of a namespace, or without one of all.
func Running(namespace string) Name { return Name{namespace, Parallelism, "workflows"} }

// ParseName reads what String gave.
func ParseName(text string) Name {
	namespace, rest, _ := strings.Cut(text, "/")
	kind, key, _ := strings.Cut(rest, "/")
	return Name{namespace, Type(kind), key}
}

// NameOf is the lock that a stream is the history of.
func NameOf(stream events.Stream) Name { return ParseName(stream.Namespace + "/" + stream.Name) }

func (n Name) String() string { return n.Namespace + "/" + string(n.Type) + "/" + n.Key }

// Check reports a name that a manifest's tags have made unfit to store.
func (n Name) Check() error {
	switch unprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }; {
	case len(validation.IsDNS1123Label(n.Namespace)) > 0:
		return fmt.Errorf("%q is not the name of a namespace", expression.Abbreviate(n.Namespace))
	case n.Key == "" || len(n.Key) > maxKeyBytes || strings.ContainsFunc(n.Key, unprintable):
		return fmt.Errorf("%q is not the name of a lock, which is 1 to %d printable characters",
			expression.Abbreviate(n.Key), maxKeyBytes)
	}
	return nil
}

// Stream has a UID that follows from the name, so that the first two requests open the same one.
func (n Name) Stream() events.Stream {
	return events.Stream{
		UID:  uuid.NewSHA1(uuid.NameSpaceURL, []byte("wakeline:lock/"+n.String())).String(),
		Kind: events.KindLock, Namespace: n.Namespace, Name: string(n.Type) + "/" + n.Key,
	}
}
