package cli

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/pflag"

	"github.com/wakeline/wakeline/service"
)

type tlsFlags struct{ certFile, keyFile, callbackCAFile string }

func (t *tlsFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&t.certFile, "tls-cert", "",
		"serve HTTPS with the certificates in this PEM file, which is read again when it changes")
	flags.StringVar(&t.keyFile, "tls-key", "", "the PEM file of that certificate's key")
	flags.StringVar(&t.callbackCAFile, "callback-ca-file", "",
		"a PEM file of the authorities that pods trust for --callback-url (default those of the step's image)")
}

func (t *tlsFlags) apply(options *service.Options) (err error) {
	if (t.certFile == "") != (t.keyFile == "") {
		return errors.New("--tls-cert and --tls-key go together")
	}
	if t.certFile != "" {
		options.Certificate, err = service.LoadCertificate(t.certFile, t.keyFile)
		if err != nil {
			return fmt.Errorf("--tls-cert, --tls-key: %w", err)
		}
	}
	if t.callbackCAFile != "" {
		options.Shim.CallbackCA, err = readAuthorities(t.callbackCAFile)
		if err != nil {
			return fmt.Errorf("--callback-ca-file: %w", err)
		}
	}
	return nil
}

// readAuthorities keeps only the certificates of a file, which may hold a key too.
func readAuthorities(path string) (certificates string, err error) {
	content, err := os.ReadFile(path)
	for block, rest := pem.Decode(content); block != nil && err == nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			_, err = x509.ParseCertificate(block.Bytes)
			certificates += string(pem.EncodeToMemory(block))
		}
	}
	if err == nil && certificates == "" {
		err = fmt.Errorf("%s holds no PEM certificate", path)
	}
	return certificates, err
}

// trusting gives a transport that trusts the authorities of a file, and no others.
func trusting(path string) (http.RoundTripper, error) {
	certificates, err := readAuthorities(path)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(certificates))
	return transport, err
}
