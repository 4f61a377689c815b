package simulation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Every output parameter replaces one global, which some artifacts' keys read. An annotation repeats the key.
const (
	globalName    = "last"
	annotationKey = "key"
)

func keyByGlobal(t *spec.Template) {
	const key = "{{pod.name}}/{{workflow.outputs.parameters." + globalName + "}}"
	t.Outputs.Artifacts[0].S3 = &events.S3{Key: key}
	t.Metadata.Annotations[annotationKey] = key
}

// noteKey sees that a pod is the same however often, and however late, it is built. A step whose start was lost with
// the database's last commits is decided anew, and checkKeys sees that it does not then take the old pod for its own.
func (w *world) noteKey(wanted *corev1.Pod) {
	key, has := wanted.Annotations[annotationKey]
	if !has {
		return
	}
	id := podKey(pod.RefOf(wanted))
	if earlier, wasBuilt := w.ledger.keys[id]; wasBuilt && earlier != key && !w.database.lostPods[id] {
		w.fail("pod %s was told the key %s, and then %s", wanted.Name, earlier, key)
	}
	w.ledger.keys[id] = key
}

// checkKeys sees that the history names the keys that pods were told.
func (w *world) checkKeys() {
	for _, state := range w.ledger.workflows {
		for _, n := range state.Nodes {
			// A step that was killed may have saved only its log.
			at := slices.IndexFunc(n.Outputs.Artifacts, func(saved events.Artifact) bool { return saved.Name == "file" })
			if n.Pod == nil || at < 0 {
				continue
			}
			told, has := w.ledger.keyOfPod[n.Pod.UID]
			if saved := n.Outputs.Artifacts[at].Key(); has && saved != told {
				w.fail("%s was told the key %s, and the history names %s", n.Name, told, saved)
			}
		}
	}
}
