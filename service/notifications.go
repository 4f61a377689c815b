package service

import (
	"context"
	"fmt"
	"sync"

	"github.com/wakeline/wakeline/adapters/notify"
	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/notification"
)

func newNotifications(store *postgres.Store, cluster Cluster, options Options) controller.Notifications {
	return controller.Notifications{
		Outbox: store.Outbox, Sender: sender{notify.New(options.NotifyGuard)}, Secret: cluster.Secret, Dashboard: options.DashboardURL,
	}
}

// sender is controller.Sender.
type sender struct{ *notify.Sender }

// SendAll lets a panic fail one message alone.
func (s sender) SendAll(ctx context.Context, target notification.Target, messages []notification.Message) []notification.Outcome {
	outcomes := make([]notification.Outcome, len(messages))
	var attempts sync.WaitGroup
	for i, message := range messages {
		attempts.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					outcomes[i] = notification.Outcome{Error: target.Scrub(fmt.Sprint("internal error: ", cause)), Permanent: true}
				}
			}()
			outcomes[i] = s.Send(ctx, target, message)
		})
	}
	attempts.Wait()
	return outcomes
}
