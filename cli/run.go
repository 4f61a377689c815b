package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/service"
)

// oneRun is `wakeline run`: a service of its own, for as long as one workflow takes.
type oneRun struct {
	session
	host        host
	submit      spec.SubmitOptions
	showHistory bool

	workflow  manifestfile.Manifest
	templates []manifestfile.Manifest
}

func runCommand() *cobra.Command {
	r := &oneRun{}
	command := &cobra.Command{
		Use: "run FILE...", Short: "Run one workflow with nothing set up", Args: cobra.MinimumNArgs(1),
		Long: "Run one workflow with nothing set up, and exit with its result. The files may also hold the templates, " +
			"ConfigMaps and Secrets that it uses. Steps run in local sandboxes, unless --kubeconfig names a cluster.",
		Example: "  wakeline run examples/diamond.yaml -p text=hello",
	}
	flags := command.Flags()
	r.addFlags(command)
	r.host.addFlags(flags, "127.0.0.1:0", "error")
	r.host.addLocalFlags(flags)
	addSubmitFlags(flags, &r.submit)
	flags.BoolVar(&r.showHistory, "history", false, "print the workflow's events at the end")
	dataDir := dataDirFlag(flags)
	command.RunE = func(command *cobra.Command, paths []string) error {
		if err := r.begin(command); err != nil {
			return err
		}
		if err := r.read(command.Context(), paths); err != nil {
			return err
		}
		// Each of the runs that are under way at once has a folder of its own.
		for slot := 1; ; slot++ {
			folder, err := claimFolder(*dataDir, "run-"+strconv.Itoa(slot))
			if err == nil {
				defer folder.release()
				return r.serveAndRun(command.Context(), folder)
			} else if !errors.Is(err, errFolderBusy) {
				return err
			}
		}
	}
	return command
}

func (r *oneRun) read(ctx context.Context, paths []string) error {
	manifests, err := manifestfile.Read(r.in, paths)
	if err != nil {
		return err
	}
	if err := applyOptions(r.submit, manifests); err != nil {
		return err
	}
	kinds := []events.Kind{events.KindWorkflow, events.KindTemplate, events.KindClusterTemplate}
	if r.host.kubeconfig == "" {
		kinds = append(kinds, "ConfigMap", "Secret")
	}
	if err := r.checkAll(ctx, manifests, kinds...); err != nil {
		return err
	}
	r.host.supply(manifests)
	workflows := slices.DeleteFunc(slices.Clone(manifests),
		func(m manifestfile.Manifest) bool { return m.Kind != events.KindWorkflow })
	if len(workflows) != 1 {
		return fmt.Errorf("run takes one Workflow, and these files have %d", len(workflows))
	}
	r.workflow, r.Client = workflows[0], *r.clientFor(workflows[0])
	r.templates = slices.DeleteFunc(manifests,
		func(m manifestfile.Manifest) bool { return m.Header == nil || m.Kind == events.KindWorkflow })
	return nil
}

func (r *oneRun) serveAndRun(ctx context.Context, folder *dataFolder) error {
	options, err := folder.options(&r.host)
	if err != nil {
		return err
	}
	options.Log, err = r.host.logger(r.err, true)
	if err != nil {
		return err
	}
	r.Server, r.Token = urlOf(options), rand.Text()
	options.Access.AdminToken = access.Secret(r.Token)
	r.artifactFolder = options.ArtifactFolder
	if err := folder.leaveToken(r.Server, r.Token); err != nil {
		return err
	}

	// The service outlasts Ctrl-C, so that it can end the workflow's pods.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var cluster service.Cluster
	connect := options.Cluster
	options.Cluster = func(installation string) (_ service.Cluster, err error) {
		cluster, err = connect(installation)
		return cluster, err
	}
	ran := make(chan error, 1)
	options.Ready = func() {
		go func() {
			result := r.run(ctx, serving)
			if err := removeWorkers(serving, cluster); err != nil {
				fmt.Fprintln(r.err, "Warning:", err)
			}
			ran <- result
			stop()
		}()
	}
	if err := folder.serve(serving, options); err != nil {
		return err
	}
	return <-ran
}

func (r *oneRun) run(ctx, serving context.Context) error {
	if err := r.clear(serving); err != nil {
		return err
	}
	if err := r.storeTemplates(ctx); err != nil {
		return err
	}
	submitted, err := r.Create(ctx, events.KindWorkflow, r.workflow.Value)
	if err != nil {
		if err := r.clear(serving); err != nil {
			return err
		}
		return r.workflow.Locate(err)
	}
	name, uid := submitted.Metadata.Name, string(submitted.Metadata.UID)
	result := r.follow(ctx, name, uid, following{steps: true, logs: true, howToResume: true})
	if ctx.Err() != nil {
		fmt.Fprintln(r.err, "Stopping the workflow's pods. Press Ctrl-C again to leave them.")
	} else if r.showHistory {
		fmt.Fprintln(r.out)
		err := r.printHistory(ctx, events.KindWorkflow, name, uid)
		result = cmp.Or(err, result)
	}
	if err := r.clear(serving); err != nil {
		return err
	}
	return result
}

// storeTemplates goes round again for one that refers to a later one.
func (r *oneRun) storeTemplates(ctx context.Context) (err error) {
	for waiting, before := r.templates, 0; len(waiting) != before; {
		before, err = len(waiting), nil
		waiting = slices.DeleteFunc(waiting, func(m manifestfile.Manifest) bool {
			m.Header.Metadata.Namespace = ""
			_, failure := r.Create(ctx, m.Kind, m.Value)
			if err == nil {
				err = m.Locate(failure)
			}
			return failure == nil
		})
	}
	return err
}

// clear deletes all that is live in the folder, this run's or a killed one's, and waits for the pods to be
// deleted. The histories stay.
func (r *oneRun) clear(ctx context.Context) error {
	for _, kind := range []events.Kind{events.KindWorkflow, events.KindTemplate, events.KindClusterTemplate} {
		everywhere := client.Client{Server: r.Server, Token: r.Token}
		live, err := everywhere.List(ctx, kind, url.Values{"fields": {"items.metadata.name,items.metadata.namespace"}})
		for i := 0; err == nil && i < len(live.Items); i++ {
			meta, there := live.Items[i].Metadata, everywhere
			there.Namespace = meta.Namespace
			err = there.Delete(ctx, kind, meta.Name)
			if err == nil && kind == events.KindWorkflow {
				err = awaitCleanUp(ctx, &there, meta.Name)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func awaitCleanUp(ctx context.Context, c *client.Client, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	replica := c.Replica(name, "")
	var state *workflow.State
	replica.OnRecord = func(record events.Record) {
		if state == nil {
			state = workflow.New(replica.Stream)
		}
		state.Apply(record)
	}
	err := replica.Sync(ctx)
	for err == nil && !state.NextWake(time.Now().Add(time.Hour)).IsZero() {
		err = replica.Await(ctx)
	}
	if err != nil {
		return fmt.Errorf("the pods of %s are not deleted yet, and the next run goes on with that: %w", name, err)
	}
	return nil
}
