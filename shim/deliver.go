package shim

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

// deliver leaves a small report in the termination message, where it is safe even if Wakeline is down,
// and uploads a large one.
func deliver(report protocol.Report, instructions protocol.Instructions) error {
	if room := instructions.MessageBytes / 2; len(report.Problem) > room {
		report.Problem = strings.ToValidUTF8(report.Problem[:room], "") + "..."
	}
	message := report.Framed()
	if len(message) > instructions.MessageBytes {
		receipt := protocol.Report{Message: report.Message, Uploaded: true}
		if err := upload(report, instructions); err != nil {
			receipt.Uploaded, receipt.Problem = false, "the outputs are too large for the termination message: "+err.Error()
		}
		message = receipt.Framed()
	}
	return os.WriteFile(instructions.MessagePath, []byte(message), 0o666)
}

// upload tries until Wakeline accepts or refuses: giving up would lose the step's work to a restart.
func upload(report protocol.Report, instructions protocol.Instructions) error {
	if instructions.UploadURL == "" {
		return errors.New("the service was started without --callback-url, so pods cannot send them")
	}
	for wait := 100 * time.Millisecond; ; wait = min(2*wait, 10*time.Second) {
		transient, err := post(context.Background(), report, instructions)
		if !transient {
			return err
		}
		complain(fmt.Errorf("sending the outputs again in %s: %w", wait, err))
		time.Sleep(wait)
	}
}

func post(ctx context.Context, report protocol.Report, instructions protocol.Instructions) (transient bool, err error) {
	body, err := json.Marshal(report)
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, instructions.UploadURL, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Authorization", "Bearer "+instructions.Token)
	// The step's own proxy settings are not meant for this.
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: callbackTLS()}}
	response, err := client.Do(request)
	if err != nil {
		return true, err
	}
	_ = response.Body.Close()
	status := response.StatusCode
	if status == http.StatusOK {
		return false, nil
	}
	transient = status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	return transient, fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
}

// callbackTLS gives nil, which trusts the image's authorities, unless the service has named its own.
func callbackTLS() *tls.Config {
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM([]byte(os.Getenv(protocol.CallbackCAVariable))) {
		return nil
	}
	return &tls.Config{RootCAs: authorities}
}
