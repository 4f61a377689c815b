package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func addParameterFlag(flags *pflag.FlagSet, parameters *[]string) {
	flags.StringArrayVarP(parameters, "parameter", "p", nil, "set a parameter, as NAME=VALUE; may be repeated")
}

func addSubmitFlags(flags *pflag.FlagSet, options *spec.SubmitOptions) {
	addParameterFlag(flags, &options.Parameters)
	flags.StringVar(&options.EntryPoint, "entrypoint", "", "start at this template")
	flags.StringVar(&options.Name, "name", "", "set the workflow's name")
	flags.StringVar(&options.GenerateName, "generate-name", "", "set the start of a generated name")
	flags.StringVarP(&options.Labels, "labels", "l", "", "add labels, as a=b,c=d")
	flags.StringVar(&options.ServiceAccount, "serviceaccount", "", "run the pods under this service account")
}

func applyOptions(options spec.SubmitOptions, manifests []manifestfile.Manifest) error {
	for _, m := range manifests {
		if workflow, isWorkflow := m.Value.(*spec.Workflow); isWorkflow {
			if err := options.Apply(workflow); err != nil {
				return err
			}
		}
	}
	return nil
}

func submitCommand() *cobra.Command {
	var options spec.SubmitOptions
	var from, key, parameterFile string
	var dryRun bool
	var wait waiting
	command := &cobra.Command{
		Use: "submit FILE... | --from KIND/NAME", Short: "Submit workflows",
		Example: "  wakeline submit examples/diamond.yaml -p text=hello --watch\n  wakeline submit --from cron/nightly",
	}
	flags := command.Flags()
	addSubmitFlags(flags, &options)
	flags.StringVar(&from, "from", "", "submit a template/NAME, a cluster-template/NAME or a cron/NAME")
	flags.StringVar(&key, "idempotency-key", "",
		"submit nothing new if this key has been used, and give the first workflow")
	flags.StringVarP(&parameterFile, "parameter-file", "f", "", "read parameters from a YAML or JSON file; --parameter outranks it")
	flags.BoolVar(&dryRun, "dry-run", false, "have the server check the workflow and print it, and submit nothing")
	ignoreEnvironment(flags, "dry-run") // WAKELINE_DRY_RUN may be set for a migration.
	wait.addFlags(flags)
	for _, waits := range []string{"wait", "watch", "log"} {
		command.MarkFlagsMutuallyExclusive("dry-run", waits)
	}
	return remote(command, func(ctx context.Context, s *session, paths []string) (err error) {
		var submitted []client.Object
		if key == "" {
			key = rand.Text()
		}
		if parameterFile != "" {
			fromFile, err := readParameterFile(parameterFile)
			if err != nil {
				return fmt.Errorf("--parameter-file: %w", err)
			}
			options.Parameters = append(fromFile, options.Parameters...)
		}
		if dryRun {
			options.ServerDryRun, s.format = true, cmp.Or(s.format, "yaml")
		}
		switch {
		case (from == "") == (len(paths) == 0):
			return errors.New("name either files or --from KIND/NAME")
		case from != "":
			submitted, err = s.submitFrom(ctx, from, options, key)
		default:
			submitted, err = s.submitFiles(ctx, paths, options, key)
		}
		return s.report(ctx, submitted, "submitted", wait, err)
	})
}

// waiting is the flags of the commands that set workflows going.
type waiting struct{ wait, watch, log bool }

func (w *waiting) addFlags(flags *pflag.FlagSet) {
	flags.BoolVarP(&w.wait, "wait", "w", false, "wait for the end, and exit with the result")
	flags.BoolVar(&w.watch, "watch", false, "wait, and show the steps live")
	flags.BoolVar(&w.log, "log", false, "watch, and show the steps' output too")
}

// report names or follows the workflows that were set going before err.
func (s *session) report(ctx context.Context, started []client.Object, done string, w waiting, err error) error {
	for _, object := range started {
		meta := object.Metadata
		s.Namespace = meta.Namespace
		if w == (waiting{}) {
			err = errors.Join(err, s.show(object, func() { fmt.Fprintln(s.out, meta.Name, done) }))
		} else if ctx.Err() == nil {
			result := s.follow(ctx, meta.Name, string(meta.UID), following{steps: w.watch || w.log, logs: w.log})
			err = cmp.Or(err, result)
		}
	}
	return err
}

// submitPatience is how long a submission whose answer was lost is repeated.
const submitPatience = time.Minute

// submitOnce repeats a request that may have been stored, which its key makes safe. One that never reached a server
// fails at once.
func submitOnce(ctx context.Context, to *client.Client, route, key string, body any) (client.Object, error) {
	inDoubt := false
	return backoff.Retry(ctx, func() (client.Object, error) {
		object, err := client.Call[client.Object](ctx, to, http.MethodPost, route, url.Values{wire.KeyParameter: {key}},
			body)
		_, unanswered := errors.AsType[client.UnreachableError](err)
		inDoubt = inDoubt || unanswered && !neverSent(err)
		if err != nil && (!unanswered || !inDoubt) {
			err = backoff.Permanent(err)
		}
		return object, err
	}, backoff.WithMaxElapsedTime(submitPatience))
}

func neverSent(err error) bool {
	failed, is := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return is && failed.Op == "dial" || untrusted || errors.Is(err, http.ErrSchemeMismatch)
}

func (s *session) submitFrom(
	ctx context.Context, from string, options spec.SubmitOptions, key string,
) ([]client.Object, error) {
	kind, name, _ := strings.Cut(from, "/")
	body := wire.SubmitRequest{ResourceKind: kind, ResourceName: name, SubmitOptions: options}
	object, err := submitOnce(ctx, &s.Client, s.Route(events.KindWorkflow, "submit"), key, body)
	if err != nil {
		return nil, err
	}
	return []client.Object{object}, nil
}

// submitFiles gives what was submitted even if a later one was refused.
func (s *session) submitFiles(
	ctx context.Context, paths []string, options spec.SubmitOptions, key string,
) (submitted []client.Object, err error) {
	manifests, err := manifestfile.Read(s.in, paths)
	if err == nil {
		err = applyOptions(options, manifests)
	}
	if err == nil {
		err = s.checkAll(ctx, manifests, events.KindWorkflow)
	}
	for i := 0; err == nil && i < len(manifests); i++ {
		var object client.Object
		to, body := s.clientFor(manifests[i]), map[string]any{wire.ManifestField(events.KindWorkflow): manifests[i].Value}
		if options.ServerDryRun {
			body["serverDryRun"] = true
		}
		object, err = submitOnce(ctx, to, to.Route(events.KindWorkflow), fmt.Sprint(key, "/", i), body)
		if err == nil {
			submitted = append(submitted, object)
		}
		err = manifests[i].Locate(err)
	}
	return submitted, err
}
