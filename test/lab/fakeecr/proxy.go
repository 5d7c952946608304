package fakeecr

import (
	"io"
	"net"
	"net/http"
	"sync/atomic"
)

// A Proxy is an HTTP proxy on loopback whose tunnels all lead to the stand-in.
type Proxy struct {
	URL string // For HTTPS_PROXY.

	target  string
	refusal atomic.Int64
	tunnels atomic.Int64
}

// Proxy starts a proxy, which stops when the test ends.
func (s *Server) Proxy() *Proxy {
	listener := s.listen()
	p := &Proxy{URL: "http://" + listener.Addr().String(), target: s.tlsAddr}
	serve(s.tb, listener, http.HandlerFunc(p.tunnel))
	return p
}

// Refuse makes the proxy answer with that status instead of opening tunnels. Zero ends that.
func (p *Proxy) Refuse(status int) { p.refusal.Store(int64(status)) }

// Tunnels is how many tunnels the proxy has opened.
func (p *Proxy) Tunnels() int { return int(p.tunnels.Load()) }

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	if status := p.refusal.Load(); status != 0 {
		w.WriteHeader(int(status))
		return
	}
	if r.Method != http.MethodConnect {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", p.target)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer func() { _ = server.Close() }()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	p.tunnels.Add(1)
	// Either side's end, orderly or not, ends the tunnel.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
