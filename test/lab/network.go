package lab

import (
	"cmp"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// The lab's one machine.
const (
	NodeName = "ip-10-0-3-17"
	NodeIP   = "10.0.3.17"
)

// An Address is what a host name resolves to.
type Address string

// The addresses in the lab's network, and two ways to have none.
const (
	Internet   Address = "203.0.113.10" // The stand-in, as names resolve at first.
	Private    Address = "10.0.9.10"    // The stand-in, as if behind a VPC endpoint.
	Refusing   Address = "203.0.113.20" // Refuses connections.
	BlackHole  Address = "203.0.113.99" // Drops every packet.
	NoSuchHost Address = "NXDOMAIN"
	NoAnswer   Address = "silence" // The name server does not reply.
)

// The black hole is a neighbour whose hardware address nothing has.
const topology = `link set lo up
address add ` + Internet + `/32 dev lo
address add ` + Private + `/32 dev lo
address add ` + Refusing + `/32 dev lo
link add eth0 type veth peer name wire
address add ` + NodeIP + `/24 dev eth0
link set wire up
link set eth0 up
route add ` + BlackHole + ` dev eth0
neighbour add ` + BlackHole + ` lladdr 02:00:00:00:00:99 dev eth0
`

func (l *Lab) connect() {
	cmd := l.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(string(topology))
	l.Exec(l.tb, cmd).MustSucceed(l.tb)
	l.ECR.ServeTLS(l.Listen(l.tb, Internet, 443))
	l.ECR.ServeTLS(l.Listen(l.tb, Private, 443))

	conn, err := new(net.ListenConfig).ListenPacket(l.tb.Context(), "udp", "127.0.0.1:53")
	check(l.tb, err)
	l.dns = &resolver{serves: l.ECR.Serves, records: map[string]Address{}}
	go l.dns.serve(conn)
}

// Listen opens a port, for instance for l.ECR.Serve to answer in plain HTTP.
func (l *Lab) Listen(tb testing.TB, address Address, port int) net.Listener {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", net.JoinHostPort(string(address), strconv.Itoa(port)))
	check(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Resolve sets what a host name resolves to until undo is called; "*" stands for
// every name not set otherwise. Connections that are open stay open.
func (l *Lab) Resolve(host string, address Address) (undo func()) {
	l.dns.set(host, address)
	return func() { l.dns.set(host, "") }
}

// A resolver is the lab's name server.
type resolver struct {
	serves func(host string) bool

	mu      sync.Mutex
	records map[string]Address
}

func (r *resolver) set(host string, address Address) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records[host] = address
}

func (r *resolver) lookup(host string) Address {
	fallback := NoSuchHost
	if r.serves(host) {
		fallback = Internet
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.records[host], r.records["*"], fallback)
}

func (r *resolver) serve(conn net.PacketConn) {
	query := make([]byte, 4096)
	for {
		n, client, err := conn.ReadFrom(query)
		if err != nil {
			return
		}
		if reply, err := r.answer(query[:n]); err == nil && reply != nil {
			_, _ = conn.WriteTo(reply, client) // The client asks again if this is lost.
		}
	}
}

func (r *resolver) answer(query []byte) ([]byte, error) {
	var m dnsmessage.Message
	if err := m.Unpack(query); err != nil || len(m.Questions) != 1 {
		return nil, err
	}
	question := m.Questions[0]
	m.Response, m.Authoritative, m.RecursionAvailable, m.Additionals = true, true, true, nil
	switch address := r.lookup(strings.TrimSuffix(question.Name.String(), ".")); {
	case address == NoAnswer:
		return nil, nil
	case address == NoSuchHost:
		m.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		m.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
			Body:   &dnsmessage.AResource{A: [4]byte(net.ParseIP(string(address)).To4())},
		}}
	}
	return m.Pack()
}
