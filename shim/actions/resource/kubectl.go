package resource

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/dynamic"
	"k8s.io/klog/v2"
	"k8s.io/kubectl/pkg/cmd/apply"
	"k8s.io/kubectl/pkg/cmd/create"
	kubectldelete "k8s.io/kubectl/pkg/cmd/delete"
	"k8s.io/kubectl/pkg/cmd/get"
	"k8s.io/kubectl/pkg/cmd/patch"
	"k8s.io/kubectl/pkg/cmd/replace"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/wakeline/wakeline/domain/pod"
)

type kubectl struct {
	action pod.ResourceAction
	log    io.Writer
	shared *Runner
	// factory and client are those of the last run, so that they go where its flags said.
	factory *sharingFactory
	client  dynamic.Interface
	// resources has that of each kind which is awaited.
	resources map[schema.GroupVersionKind]schema.GroupVersionResource
}

// fatal is what kubectl would have printed before it exited.
type fatal string

var panicOnFatal = sync.OnceFunc(func() {
	cmdutil.BehaviorOnFatal(func(message string, _ int) { panic(fatal(message)) })
})

// run runs the action on one manifest, and gives what kubectl printed, also when it fails.
func (k *kubectl) run(ctx context.Context, manifest []byte) (printed []byte, err error) {
	endTurn, err := take(ctx, k.shared.turns, turnLength)
	if err != nil {
		return nil, err
	}
	defer endTurn()

	path := filepath.Join(k.action.Folder, "manifest.yaml")
	if err := os.WriteFile(path, manifest, 0o600); err != nil {
		return nil, err
	}
	var out boundedBuffer
	root, err := k.command(ctx, genericiooptions.IOStreams{In: strings.NewReader(""), Out: &out, ErrOut: k.log})
	if err != nil {
		return nil, err
	}
	root.SetArgs(k.arguments(manifest, path))
	root.PersistentPreRunE = func(*cobra.Command, []string) (err error) {
		k.client, err = k.connect()
		if err != nil {
			return err
		}
		return k.addOwner(manifest, path)
	}
	panicOnFatal()
	defer func() {
		k.factory.release()
		switch recovered := recover().(type) {
		case nil:
		case fatal:
			printed, err = out.kept.Bytes(), errors.New(reasonOf(string(recovered), path))
		default:
			panic(recovered)
		}
		if out.overflowed {
			printed, err = nil, errTooMuch
		}
		out = boundedBuffer{} // See forget.
		dismantle(root)
	}()
	err = root.Execute()
	return out.kept.Bytes(), err
}

func (k *kubectl) command(ctx context.Context, streams genericiooptions.IOStreams) (*cobra.Command, error) {
	connection, err := connectionFlags(ctx, k.action, k.log)
	if err != nil {
		return nil, err
	}
	root := &cobra.Command{Use: "kubectl", SilenceErrors: true, SilenceUsage: true}
	root.SetOut(k.log)
	connection.AddFlags(root.PersistentFlags())
	versioned := cmdutil.NewMatchVersionFlags(connection)
	versioned.AddFlags(root.PersistentFlags())
	var logging flag.FlagSet
	klog.InitFlags(&logging)
	root.PersistentFlags().AddGoFlag(logging.Lookup("v"))

	k.forget()
	k.factory = &sharingFactory{Factory: cmdutil.NewFactory(versioned), connection: connection, ctx: ctx, shared: k.shared}
	switch k.action.Action {
	case "get":
		root.AddCommand(get.NewCmdGet(root.Use, k.factory, streams))
	case "create":
		root.AddCommand(create.NewCmdCreate(k.factory, streams))
	case "apply":
		root.AddCommand(apply.NewCmdApply(root.Use, k.factory, streams))
	case "delete":
		root.AddCommand(kubectldelete.NewCmdDelete(k.factory, streams))
	case "replace":
		root.AddCommand(replace.NewCmdReplace(k.factory, streams))
	case "patch":
		root.AddCommand(patch.NewCmdPatch(k.factory, streams))
	default:
		return nil, fmt.Errorf("resource.action must be one of: get, create, apply, delete, replace, patch; not %q",
			k.action.Action)
	}
	return root, nil
}

// arguments puts the user's flags where they can override the action's defaults, but not the form of the output.
func (k *kubectl) arguments(manifest []byte, path string) []string {
	var defaults, file []string
	output := "--output=json"
	if len(manifest) > 0 {
		file = []string{"--filename", path}
	}
	switch k.action.Action {
	case "delete":
		defaults, output = []string{"--ignore-not-found"}, "--output=name"
	case "patch":
		defaults = []string{"--type", cmp.Or(k.action.MergeStrategy, "strategic"), "--patch-file", path}
		// A patch that does not say what it is for leaves that to the flags.
		var target metav1.TypeMeta
		if err := json.Unmarshal(manifest, &target); err != nil || target.Kind == "" && len(k.action.Flags) > 0 {
			file = nil
		}
	}
	return slices.Concat([]string{k.action.Action}, defaults, k.action.Flags, file, []string{output})
}

// A failed apply quotes its whole patch, which may hold a Secret's data.
var quotedPatch = regexp.MustCompile(`(?s)error when applying patch:\n.*?\nto:\n.*?\nfor: `)

// reasonOf drops what tells the user nothing, since a termination message is short.
func reasonOf(message, path string) string {
	message = quotedPatch.ReplaceAllString(message, "")
	return cmp.Or(strings.TrimSpace(strings.ReplaceAll(message, path, "manifest")), "kubectl failed; the step's log says why")
}

// locate finds where the objects are read, so that a long wait need not keep all that kubectl has learnt.
func (k *kubectl) locate(objects []*unstructured.Unstructured) error {
	defer k.forget()
	mapper, err := k.factory.ToRESTMapper()
	if err != nil {
		return err
	}
	k.resources = map[schema.GroupVersionKind]schema.GroupVersionResource{}
	for _, object := range objects {
		kind := object.GroupVersionKind()
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return err
		}
		k.resources[kind] = mapping.Resource
	}
	return nil
}

// forget empties the factory: cobra keeps for ever the flags that have completions, and so all that a command refers to.
func (k *kubectl) forget() {
	if k.factory != nil {
		*k.factory.connection, *k.factory = genericclioptions.ConfigFlags{}, sharingFactory{}
		k.factory = nil
	}
}

// dismantle does the same for a command and all under it.
func dismantle(command *cobra.Command) {
	for _, under := range command.Commands() {
		dismantle(under)
	}
	*command = cobra.Command{}
}

// fetch reads an object as it is now.
func (k *kubectl) fetch(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	current, err := k.client.Resource(k.resources[object.GroupVersionKind()]).
		Namespace(object.GetNamespace()).
		Get(ctx, object.GetName(), metav1.GetOptions{})
	if err == nil {
		current.SetManagedFields(nil) // As kubectl prints it.
	}
	return current, err
}

var errTooMuch = fmt.Errorf("the objects are larger than %d MiB in all; select fewer", maxBytes>>20)

type boundedBuffer struct {
	kept       bytes.Buffer
	overflowed bool
}

func (b *boundedBuffer) Write(written []byte) (int, error) {
	if b.kept.Len()+len(written) > maxBytes {
		b.overflowed = true
		return 0, errTooMuch
	}
	return b.kept.Write(written)
}
