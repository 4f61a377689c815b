package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/service"
)

func serveCommand() *cobra.Command {
	var h host
	var databaseURL, token string
	command := &cobra.Command{
		Use: "serve", Short: "Run the service, on a PostgreSQL and a cluster", Args: cobra.NoArgs,
		Long:    "Run the service. Inside a pod it uses that pod's cluster, unless --kubeconfig names another.",
		Example: "  WAKELINE_TOKEN=... wakeline serve --database-url postgres://wakeline@db/wakeline --kubeconfig ~/.kube/config",
	}
	h.addFlags(command.Flags(), ":2746", "info")
	h.access.add(command.Flags(), true)
	h.bridge.add(command.Flags())
	command.Flags().StringVar(&databaseURL, "database-url", "", databaseUsage)
	command.Flags().StringVar(&token, "token", "", "the bearer token of admin, who may do everything (default none)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		cluster, err := h.cluster()
		if cluster == nil && err == nil {
			cluster, err = rest.InClusterConfig()
			if errors.Is(err, rest.ErrNotInCluster) {
				err = errors.New("--kubeconfig is required outside a pod; `wakeline dev` needs no cluster")
			} else if err == nil {
				err = h.policy.useOwnPod()
			}
		}
		if databaseURL == "" {
			err = errors.Join(err, errNoDatabase)
		}
		if token == "" && h.access.file == "" && !h.access.options.ClusterTokens {
			err = errors.Join(err, errors.New("nobody could get in: set --token, --access-file or --kubernetes-tokens"))
		}
		log, logErr := h.logger(command.ErrOrStderr(), false)
		err = errors.Join(err, logErr)
		if err != nil {
			return err
		}
		options, err := h.options(cluster, "")
		if err != nil {
			return err
		}
		if options.Shim.CallbackURL == "" {
			log.Warn().Msg("without --callback-url, a step whose outputs do not fit its termination message ends in Error")
		}
		options.DatabaseURL, options.Access.AdminToken, options.Log = databaseURL, access.Secret(token), log
		options.Replica, err = replicaName(options)
		if err != nil {
			return err
		}
		options.Ready = func() {
			log.Info().Strs("addresses", h.listen).Str("version", service.Version().Version).Msg("serving")
		}
		return service.Run(command.Context(), options)
	}
	return command
}

// replicaName stays the same when a process is started again in the same place, which then need not wait for its own lease to end.
func replicaName(options service.Options) (string, error) {
	machine, err := os.Hostname()
	return machine + "/" + options.Listeners[0].Addr().String(), err
}
