package fakeecr

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A Fault sees a request before the stand-in does, and reports whether it has answered it.
type Fault func(w http.ResponseWriter, r *Request) (answered bool)

type injection struct {
	match  Match
	fault  Fault
	lifted chan struct{}
}

func (i *injection) apply(w http.ResponseWriter, r *Request) bool {
	if !i.match(r) {
		return false
	}
	r.lifted = i.lifted
	return i.fault(w, r)
}

// Inject applies the fault to matching requests until it is lifted.
func (s *Server) Inject(match Match, fault Fault) (lift func()) {
	injected := &injection{match: match, fault: fault, lifted: make(chan struct{})}
	defer s.lock()()
	s.injections = append(s.injections, injected)
	lift = sync.OnceFunc(func() {
		defer s.lock()()
		s.injections = slices.DeleteFunc(s.injections, func(i *injection) bool { return i == injected })
		close(injected.lifted)
	})
	s.tb.Cleanup(lift)
	return lift
}

// SetLatency adds a delay to every reply.
func (s *Server) SetLatency(latency time.Duration) {
	defer s.lock()()
	s.latency = latency
}

// SetOutage cuts the connection of every request, to registries and APIs alike.
// For less than that, inject [Cut], [Hang] or [Unavailable].
func (s *Server) SetOutage(down bool) {
	defer s.lock()()
	s.outage = down
}

// Cut closes the connection without a reply.
func Cut(http.ResponseWriter, *Request) bool { panic(http.ErrAbortHandler) }

// Hang holds the request until its client gives up or the fault is lifted.
func Hang(_ http.ResponseWriter, r *Request) bool {
	select {
	case <-r.Context().Done():
		return true
	case <-r.lifted:
		return false
	}
}

// Delay holds the request for a while, and then lets it through.
func Delay(delay time.Duration) Fault {
	return func(_ http.ResponseWriter, r *Request) bool {
		if delay > 0 {
			select {
			case <-r.Context().Done():
			case <-time.After(delay):
			}
		}
		return false
	}
}

// Refuse answers with an error, in the format of whatever was called.
func Refuse(status int, code, message string) Fault {
	return func(w http.ResponseWriter, r *Request) bool {
		(&Error{status, code, message}).write(w, r)
		return true
	}
}

// Unavailable answers 503.
func Unavailable(w http.ResponseWriter, r *Request) bool {
	return Refuse(http.StatusServiceUnavailable, "UNAVAILABLE", "Service Unavailable")(w, r)
}

// Throttle answers as AWS does when a quota is exceeded.
func Throttle(w http.ResponseWriter, r *Request) bool {
	if APICalls(r) {
		return Refuse(http.StatusBadRequest, "ThrottlingException", "Rate exceeded")(w, r)
	}
	return Refuse(http.StatusTooManyRequests, "TOOMANYREQUESTS", "Rate exceeded")(w, r)
}

// RateLimit throttles the requests beyond so many a second. ECR allows 10 for PutManifest.
func RateLimit(perSecond int) Fault {
	limiter := rate.NewLimiter(rate.Limit(perSecond), perSecond)
	return func(w http.ResponseWriter, r *Request) bool { return !limiter.Allow() && Throttle(w, r) }
}

// DenyBlobStore answers a Download as S3 does when an endpoint policy forbids it.
func DenyBlobStore(w http.ResponseWriter, r *Request) bool {
	return Refuse(http.StatusForbidden, "AccessDenied", "Access Denied")(w, r)
}
