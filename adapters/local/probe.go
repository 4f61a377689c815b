package local

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/wakeline/wakeline/shim/protocol"
)

// unreadyEvery is how often a container that is not ready is probed. The kubelet, too, may be sooner than the period then.
const unreadyEvery = 250 * time.Millisecond

// canProbe reports whether the probe is a command, or asks the pod's own address.
func canProbe(probe *corev1.Probe) bool {
	own := []string{"", podIP, "localhost"}
	return probe.Exec != nil || probe.TCPSocket != nil && slices.Contains(own, probe.TCPSocket.Host) ||
		probe.HTTPGet != nil && slices.Contains(own, probe.HTTPGet.Host)
}

// readinessOf is nil if there is no probe, or one that the user has said to do without.
func readinessOf(container corev1.Container, environment map[string]string) (*corev1.Probe, error) {
	if container.ReadinessProbe == nil || !canProbe(container.ReadinessProbe) {
		return nil, nil
	}
	probe := container.ReadinessProbe.DeepCopy()
	switch {
	case probe.Exec == nil && probe.TCPSocket != nil:
		return probe, numberPort(&probe.TCPSocket.Port, container)
	case probe.Exec == nil:
		return probe, numberPort(&probe.HTTPGet.Port, container)
	case len(probe.Exec.Command) == 0:
		return nil, errors.New("readinessProbe.exec.command is required")
	}
	for i, word := range probe.Exec.Command {
		probe.Exec.Command[i] = protocol.Expand(word, environment)
	}
	return probe, nil
}

func numberPort(port *intstr.IntOrString, container corev1.Container) error {
	for _, declared := range container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			*port = intstr.FromInt32(declared.ContainerPort)
		}
	}
	if number := port.IntValue(); number < 1 || number > 65535 {
		return fmt.Errorf("readinessProbe: the container has no port %q", port.String())
	}
	return nil
}

// probe tells of each change of a container's readiness, until ctx ends.
func (s *supervisor) probe(ctx context.Context, p process, tell func(ready bool)) {
	seconds := func(count, unset int32) time.Duration { return time.Duration(cmp.Or(count, unset)) * time.Second }
	probe, ready, contrary := p.Readiness, false, int32(0)
	for wait := seconds(probe.InitialDelaySeconds, 0); sleep(ctx, wait); {
		try, cancel := context.WithTimeout(ctx, seconds(probe.TimeoutSeconds, 1))
		contrary++
		passed := s.runProbe(try, p)
		if passed == ready {
			contrary = 0
		}
		cancel()
		if ready && contrary >= cmp.Or(probe.FailureThreshold, 3) || !ready && contrary >= cmp.Or(probe.SuccessThreshold, 1) {
			ready, contrary = !ready, 0
			tell(ready)
		}
		wait = unreadyEvery
		if ready || contrary > 0 {
			wait = seconds(probe.PeriodSeconds, 10)
		}
	}
}

func (s *supervisor) runProbe(ctx context.Context, p process) (passed bool) {
	switch probe := p.Readiness; {
	case probe.Exec != nil:
		// It has a sandbox of its own, with the container's /tmp and volumes.
		discard := func(output io.Reader) { _, _ = io.Copy(io.Discard, output) }
		code, err := s.execute(ctx, execution{process: p, command: probe.Exec.Command, started: func() {}, output: discard})
		return err == nil && code == 0
	case probe.TCPSocket != nil:
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(podIP, probe.TCPSocket.Port.String()))
		return err == nil && connection.Close() == nil
	default:
		return answers(ctx, probe.HTTPGet)
	}
}

// answers follows no redirect and uses no proxy, so the request stays at the pod's address.
func answers(ctx context.Context, get *corev1.HTTPGetAction) bool {
	address, err := url.Parse(get.Path)
	if err != nil {
		address = &url.URL{Path: get.Path}
	}
	address = &url.URL{
		Scheme:   strings.ToLower(string(cmp.Or(get.Scheme, corev1.URISchemeHTTP))),
		Host:     net.JoinHostPort(podIP, get.Port.String()),
		Path:     address.Path,
		RawQuery: address.RawQuery,
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return false
	}
	for _, header := range get.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = request.Header.Get("Host")
	// The kubelet checks no certificate either.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	err = response.Body.Close()
	return err == nil && response.StatusCode >= http.StatusOK && response.StatusCode < http.StatusBadRequest
}
