package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// removeWorkers is for a service that is about to end for good, whose workers would go on calling it.
func removeWorkers(ctx context.Context, cluster controller.Cluster) error {
	const pause, patience = 100 * time.Millisecond, time.Minute
	err := wait.PollUntilContextTimeout(ctx, pause, patience, true, func(ctx context.Context) (haveEnded bool, _ error) {
		pods, _, err := cluster.Inventory(ctx)
		if err != nil {
			return false, err
		}
		workers := slices.DeleteFunc(pods, func(each *corev1.Pod) bool {
			_, isWorker := pod.PoolOf(each)
			return !isWorker
		})
		for _, worker := range workers {
			if worker.DeletionTimestamp == nil {
				if err := cluster.DeletePod(ctx, pod.RefOf(worker), false); err != nil {
					return false, err
				}
			}
		}
		return len(workers) == 0, nil
	})
	if err != nil {
		return fmt.Errorf("delete the workers: %w", err)
	}
	return nil
}
