package cli

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/surepull/surepull/internal/registry"
)

// registryFlags say how a command reaches registries. Proxies come from the environment.
type registryFlags struct {
	caFiles     []string
	plainHTTP   []string
	concurrency int
	timeout     time.Duration
}

// add adds all the flags.
func (f *registryFlags) add(cmd *cobra.Command) {
	f.addTLS(cmd)
	cmd.Flags().IntVar(&f.concurrency, "concurrency", f.concurrency, "most requests in flight to one host")
	cmd.Flags().DurationVar(&f.timeout, "timeout", f.timeout, "how long a registry may take over one request")
}

// addTLS adds only --ca-file and --plain-http, for a command that has its own use for the other names.
func (f *registryFlags) addTLS(cmd *cobra.Command) {
	f.concurrency, f.timeout = registry.DefaultConcurrency, registry.DefaultTimeout
	cmd.Flags().StringArrayVar(&f.caFiles, "ca-file", nil, "also trust the certificate authorities in this PEM `FILE` (repeatable)")
	cmd.Flags().StringSliceVar(&f.plainHTTP, "plain-http", nil, "speak plain HTTP to this `HOST[:PORT]` (repeatable; loopback needs no flag)")
}

// options checks the flags and loads the files that they name.
func (f *registryFlags) options() (registry.Options, error) {
	options := registry.Options{
		PlainHTTP: f.plainHTTP, Concurrency: f.concurrency, Timeout: f.timeout, UserAgent: "surepull/" + buildVersion(),
	}
	if f.concurrency < 1 {
		return options, errors.New("--concurrency must be at least 1")
	}
	if f.timeout <= 0 {
		return options, errors.New("--timeout must be more than zero")
	}
	for _, host := range f.plainHTTP {
		if u, err := url.Parse("//" + host); err != nil || u.Host != host || u.Hostname() == "" || host[0] == '-' {
			return options, fmt.Errorf("--plain-http takes a host such as registry.internal:5000, not %q", host)
		}
	}
	if len(f.caFiles) > 0 {
		var err error
		if options.RootCAs, err = registry.LoadCAs(f.caFiles...); err != nil {
			return options, fmt.Errorf("--ca-file: %w", err)
		}
	}
	return options, nil
}
