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

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	// factory and client are those of the last run, so that they go where its flags said.
	factory cmdutil.Factory
	client  dynamic.Interface
}

// fatal is what kubectl would have printed before it exited.
type fatal string

// run runs the action on one manifest, and gives what kubectl printed, also when it fails.
func (k *kubectl) run(manifest []byte) (printed []byte, err error) {
	path := filepath.Join(k.action.Folder, "manifest.yaml")
	if err := os.WriteFile(path, manifest, 0o600); err != nil {
		return nil, err
	}
	var out boundedBuffer
	root, err := k.command(genericiooptions.IOStreams{In: strings.NewReader(""), Out: &out, ErrOut: k.log})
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
	cmdutil.BehaviorOnFatal(func(message string, _ int) { panic(fatal(message)) })
	defer func() {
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
	}()
	err = root.Execute()
	return out.kept.Bytes(), err
}

func (k *kubectl) command(streams genericiooptions.IOStreams) (*cobra.Command, error) {
	connection, err := connectionFlags(k.action)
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

	k.factory = cmdutil.NewFactory(versioned)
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

// fetch reads an object as it is now.
func (k *kubectl) fetch(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	mapper, err := k.factory.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	kind := object.GroupVersionKind()
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	current, err := k.client.Resource(mapping.Resource).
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
