package cli

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/api/wire"
)

// Where `dev` and `run` leave what the other commands need to reach them.
const (
	devFolder   = "dev"
	tokenFile   = "token"
	addressFile = "address"
)

func devCommand() *cobra.Command {
	var h host
	var token string
	command := &cobra.Command{
		Use: "dev", Short: "Run the whole service on this machine", Args: cobra.NoArgs,
		Long: "Run the whole service on this machine, with a private PostgreSQL. Steps run in local sandboxes, unless " +
			"--kubeconfig names a cluster. The other commands find its token by themselves.",
	}
	h.addFlags(command.Flags(), defaultAddress, "info")
	h.access.add(command.Flags(), false)
	h.addLocalFlags(command.Flags())
	command.Flags().StringVar(&token, "token", "",
		"the bearer token of admin, who may do everything (default a random one, which is kept)")
	dataDir := dataDirFlag(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		folder, err := claimFolder(*dataDir, devFolder)
		if err != nil {
			return err
		}
		defer folder.release()
		options, err := folder.options(&h)
		if err != nil {
			return err
		}
		options.Log, err = h.logger(command.ErrOrStderr(), true)
		if err != nil {
			return err
		}
		address, tokenPath := urlOf(options), filepath.Join(folder.path, tokenFile)
		kept, _ := os.ReadFile(tokenPath) // A first start has none.
		token = cmp.Or(token, string(kept), rand.Text())
		options.Access.AdminToken, options.SignInCode = access.Secret(token), access.Secret(rand.Text())
		if err := folder.leaveToken(address, token); err != nil {
			return err
		}
		options.Ready = func() {
			fmt.Fprintf(command.OutOrStdout(), "Wakeline is at %s, and its token is in %s\n", address, tokenPath)
			fmt.Fprintf(command.OutOrStdout(), "This link signs in to the dashboard, once: %s%s%s?code=%s\n",
				address, options.BasePath, wire.SignInLink, string(options.SignInCode))
		}
		return folder.serve(command.Context(), options)
	}
	return command
}
