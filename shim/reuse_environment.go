package shim

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/shim/protocol"
)

// environment is the variables of a worker's container, as they are between steps.
type environment struct {
	own map[string]string
	// expandable are those that the kubelet knows, and so not the image's.
	expandable map[string]string
}

func newEnvironment(container protocol.Container) environment {
	e := environment{own: map[string]string{}, expandable: map[string]string{}}
	prefixes := slices.Clone(container.DeclaredPrefixes)
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		e.own[name] = value
		if service, isService := strings.CutSuffix(name, "_SERVICE_HOST"); isService {
			prefixes = append(prefixes, service+"_SERVICE_", service+"_PORT")
		}
	}
	for name, value := range e.own {
		// Under an envFrom with no prefix, only these are known not to be the kubelet's.
		isRuntimes := name == "PATH" || name == "HOME" || name == "HOSTNAME"
		hasPrefix := slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if hasPrefix && !isRuntimes || slices.Contains(container.Declared, name) {
			e.expandable[name] = value
		}
	}
	return e
}

// enter gives this process a task's variables, which the search for its program needs too, and expands its command.
func (e environment) enter(task protocol.Task) (command []string, restore func(), err error) {
	restore = func() {
		for _, variable := range task.Variables {
			e.reset(variable.Name)
		}
		for name := range task.Instructions.Variables {
			e.reset(name)
		}
	}
	defined := maps.Clone(e.expandable)
	for _, variable := range task.Variables {
		defined[variable.Name] = protocol.Expand(variable.Value, defined)
		if err := os.Setenv(variable.Name, defined[variable.Name]); err != nil {
			return nil, restore, fmt.Errorf("env %s: %w", variable.Name, err)
		}
	}
	for _, word := range task.Command {
		command = append(command, protocol.Expand(word, defined))
	}
	return command, restore, nil
}

// reset can fail only for a variable that could not be set either.
func (e environment) reset(name string) {
	if value, isOwn := e.own[name]; isOwn {
		_ = os.Setenv(name, value)
	} else {
		_ = os.Unsetenv(name)
	}
}
