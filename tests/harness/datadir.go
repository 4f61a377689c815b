package harness

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/adapters/local"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

// DataDir is a temporary folder for --data-dir. Local pods outlive Wakeline and write there, so they go before it does.
func DataDir(t *testing.T) string {
	dataDir := t.TempDir()
	t.Cleanup(func() {
		folders, err := filepath.Glob(filepath.Join(dataDir, "*", "pods"))
		require.NoError(t, err)
		for _, folder := range folders {
			deletePods(t, folder)
		}
	})
	return dataDir
}

func deletePods(t *testing.T, folder string) {
	runner, err := local.New(local.Options{Folder: folder})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	left := func() []*corev1.Pod {
		pods, _, err := runner.Inventory(ctx)
		require.NoError(t, err)
		return pods
	}
	for _, each := range left() {
		require.NoError(t, runner.DeletePod(ctx, pod.RefOf(each), false))
	}
	watched := make(chan error, 1)
	go func() { watched <- runner.Watch(ctx, noListener{}) }()
	Eventually(t, "the pods that were left have gone", func() bool { return len(left()) == 0 })
	cancel()
	assert.NoError(t, <-watched)
}

type noListener struct{}

func (noListener) PodChanged(_, _ *corev1.Pod) {}

func (noListener) PodRemoved(*corev1.Pod) {}

func (noListener) Shards() (events.Shards, <-chan struct{}) { return events.AllShards, nil }
