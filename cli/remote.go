package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/client"
)

const (
	defaultAddress   = "127.0.0.1:2746"
	defaultNamespace = "default"
)

// session is one run of a command that talks to a server.
type session struct {
	client.Client
	in       io.Reader
	out, err io.Writer
	// format is empty for text.
	format string
	// namespaceGiven says that --namespace outranks a manifest's own.
	namespaceGiven bool
	// artifactFolder is the folder store of the command's own service.
	artifactFolder string
	warned         []string
}

// remote gives a command the flags that say where the server is, and has it run with a session.
func remote(command *cobra.Command, run func(ctx context.Context, s *session, arguments []string) error) *cobra.Command {
	s, flags := &session{}, command.Flags()
	flags.StringVarP(&s.Server, "server", "s", defaultAddress,
		"the service's URL; without a scheme it is http, or https with --ca-file")
	flags.StringVar(&s.Token, "token", "", "the bearer token (default: the one that 'wakeline dev' keeps for this server)")
	caFile := flags.String("ca-file", "", "a PEM file of the authorities to trust for the server (default the system's)")
	dataDir := dataDirFlag(flags)
	s.addFlags(command)
	connect := func(command *cobra.Command) (err error) {
		scheme := "http://"
		if *caFile != "" {
			scheme = "https://"
			s.Transport, err = trusting(*caFile)
			if err != nil {
				return fmt.Errorf("--ca-file: %w", err)
			}
		}
		if !strings.Contains(s.Server, "://") {
			s.Server = scheme + s.Server
		}
		if s.Token == "" {
			s.Token = localTokenFor(*dataDir, s.Server)
		}
		s.Token = strings.TrimPrefix(s.Token, "Bearer ")
		return s.begin(command)
	}
	command.ValidArgsFunction = s.completeNames(connect)
	command.RunE = func(command *cobra.Command, arguments []string) error {
		if err := connect(command); err != nil {
			return err
		}
		return run(command.Context(), s, arguments)
	}
	return command
}

func (s *session) addFlags(command *cobra.Command) {
	command.Flags().StringVarP(&s.Namespace, "namespace", "n", defaultNamespace, "the namespace")
	command.Flags().StringVarP(&s.format, "output", "o", "", "json, yaml or name, in place of text")
}

func (s *session) begin(command *cobra.Command) error {
	s.in, s.out, s.err = command.InOrStdin(), command.OutOrStdout(), command.ErrOrStderr()
	s.namespaceGiven, s.Warn, s.Header = command.Flags().Changed("namespace"), s.warn, traceHeader()
	if s.format != "" && s.format != "json" && s.format != "yaml" && s.format != "name" {
		return fmt.Errorf("--output: %q is not one of json, yaml, name", s.format)
	}
	return nil
}

// localTokenFor gives the token of a `wakeline dev` or `run` only for the address that that listens at. Of
// several that have had the address, the last to start counts.
func localTokenFor(dataDir, server string) (token string) {
	server = strings.Replace(strings.TrimSuffix(server, "/"), "//localhost:", "//127.0.0.1:", 1)
	folders, _ := os.ReadDir(dataDir) // Without one there is no token.
	var newest time.Time
	for _, folder := range folders {
		path := filepath.Join(dataDir, folder.Name())
		address, _ := os.ReadFile(filepath.Join(path, addressFile))
		if written, err := os.Stat(filepath.Join(path, addressFile)); err == nil && string(address) == server &&
			written.ModTime().After(newest) {
			kept, _ := os.ReadFile(filepath.Join(path, tokenFile))
			token, newest = string(kept), written.ModTime()
		}
	}
	return token
}

// show prints value in the format that was asked for, or else calls asText.
func (s *session) show(value any, asText func()) error {
	var encoded []byte
	var err error
	switch object, named := value.(client.Object); {
	case s.format == "name" && named:
		encoded = []byte(object.Metadata.Name + "\n")
	case s.format == "yaml":
		encoded, err = yaml.Marshal(value)
		encoded = append([]byte("---\n"), encoded...)
	case s.format == "json":
		encoded, err = json.MarshalIndent(value, "", "  ")
		encoded = append(encoded, '\n')
	default:
		asText()
	}
	if err == nil {
		_, err = s.out.Write(encoded)
	}
	return err
}

// showEach prints one of a series: as JSON, a line for each.
func (s *session) showEach(value any, asText func()) error {
	if s.format == "json" {
		return json.NewEncoder(s.out).Encode(value)
	}
	return s.show(value, asText)
}
