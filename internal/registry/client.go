// Package registry follows a pull as a container runtime would, without downloading the layers,
// and says at which step and for what cause it fails.
//
// It makes its own requests, because containerd's resolver drops the bodies of errors and
// remembers failed token requests, and go-containerregistry knows nothing of hosts.toml.
package registry

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/containerd/containerd/v2/core/remotes/docker"

	"github.com/surepull/surepull/internal/imageref"
)

// Limits on what a registry may send.
const (
	// MaxManifestSize bounds an index, a manifest or a page of tags. It is containerd's own limit.
	MaxManifestSize = 4 * 1048 * 1048
	// MaxConfigSize bounds an image's configuration.
	MaxConfigSize = 8 << 20
	// MaxIndexDepth is how deep indexes may nest.
	MaxIndexDepth = 4

	maxHeaderSize = 256 << 10
	maxTokenSize  = 256 << 10
	maxErrorSize  = 64 << 10
	maxRedirects  = 10
)

// A Client probes registries, and is safe for concurrent use. It remembers tokens, each for
// the one credential that earned it, and which hosts are dead, until Reset.
type Client struct {
	options   Options
	transport *http.Transport

	mu     sync.Mutex
	memory *memory
}

// memory is all that a Client has learned.
type memory struct {
	endpoints table[string, func() ([]docker.RegistryHost, error)]
	gates     table[string, *gate]
	logins    table[loginKey, *login]
}

// New returns a Client.
func New(options Options) *Client {
	return &Client{options: options.withDefaults(), transport: options.Transport(), memory: &memory{}}
}

// Concurrency returns how many probes of one registry are worth running at once.
func (c *Client) Concurrency() int { return c.options.Concurrency }

// Reset forgets tokens and dead hosts. A long-running caller does it before each sweep.
func (c *Client) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.memory = &memory{}
}

// Close drops idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func (c *Client) remembered() *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.memory
}

// endpoints returns the hosts to try for a registry, in order.
func (c *Client) endpoints(registry string) ([]docker.RegistryHost, error) {
	return c.remembered().endpoints.get(registry, func() func() ([]docker.RegistryHost, error) {
		return sync.OnceValues(func() ([]docker.RegistryHost, error) {
			if c.options.Hosts == nil {
				return []docker.RegistryHost{c.upstream(registry)}, nil
			}
			hosts, err := c.options.Hosts(registry)
			if err != nil {
				return nil, fmt.Errorf("reading the hosts of %s: %w", registry, err)
			}
			return hosts, nil
		})
	})()
}

func (c *Client) upstream(registry string) docker.RegistryHost {
	host := docker.RegistryHost{
		Scheme: "https", Host: serverOf(registry), Path: "/v2",
		Capabilities: docker.HostCapabilityPull | docker.HostCapabilityResolve,
	}
	switch {
	case slices.Contains(c.options.PlainHTTP, registry):
		host.Scheme = "http"
	case isLoopback(registry):
		host.Client = &http.Client{Transport: fallbackFor{registry, docker.NewHTTPFallback(c.transport), c.transport}}
	}
	return host
}

// serverOf returns the host that serves a registry's API.
func serverOf(registry string) string {
	if registry == imageref.DockerHub {
		return "registry-1.docker.io"
	}
	return registry
}

// fallbackFor lets one host, and none that it refers to, turn out to speak plain HTTP.
type fallbackFor struct {
	host             string
	fallback, strict http.RoundTripper
}

func (f fallbackFor) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host == f.host {
		return f.fallback.RoundTrip(req)
	}
	return f.strict.RoundTrip(req)
}

// origin names a server without the path or the query, which may be signed.
func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// A table is a map that makes its values on first use.
type table[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

func (t *table[K, V]) get(key K, create func() V) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	value, ok := t.values[key]
	if !ok {
		if t.values == nil {
			t.values = map[K]V{}
		}
		value = create()
		t.values[key] = value
	}
	return value
}
