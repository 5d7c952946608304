package fakeecr_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/surepull/surepull/test/lab/fakeecr"
	"github.com/surepull/surepull/test/lab/testimage"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func as(s *fakeecr.Server, user, password string) []remote.Option {
	return []remote.Option{remote.WithTransport(s.Transport()), remote.WithAuth(authn.FromConfig(authn.AuthConfig{Username: user, Password: password}))}
}

func TestAnswersAsECRDoes(t *testing.T) {
	s := fakeecr.New(t)
	other := fakeecr.RegistryIn("444455556666", fakeecr.Region)
	for _, repo := range []string{fakeecr.Registry + "/web", fakeecr.Registry + "/secret", other + "/shared", other + "/private", fakeecr.EKSRegistry + "/eks/pause"} {
		s.Push(repo+":1", testimage.Sleeper("web"))
	}
	node, stranger := s.Role("node", fakeecr.ReadOnly...), s.Role("stranger")
	s.Repository(other+"/shared").Share(fakeecr.Account, fakeecr.Pull...)
	s.Repository(fakeecr.Registry+"/secret").Deny(node.ARN, "ecr:*")
	s.Repository(fakeecr.Registry+"/secret").Share(stranger.ARN, fakeecr.Pull...)
	good, bare := node.Password(fakeecr.Region), stranger.Password(fakeecr.Region)

	client := &http.Client{Transport: s.Transport()}
	for _, tt := range []struct {
		name, host, path, password string
		status                     int
		body                       string
	}{
		{"anonymous", fakeecr.Registry, "", "", 401, "Not Authorized\n"},
		{"allowed", fakeecr.Registry, "web/manifests/1", good, 200, "layers"},
		{"dual-stack host", fakeecr.Account + ".dkr-ecr.eu-west-2.on.aws", "web/manifests/1", good, 200, "layers"},
		{"other region's token", fakeecr.Registry, "", node.Password("us-east-1"), 400, ""},
		{"expired token", fakeecr.Registry, "web/manifests/1", node.ExpiredPassword(fakeecr.Region), 403, "token has expired"},
		{"no identity policy", fakeecr.Registry, "web/manifests/1", bare, 403, "no identity-based policy allows the ecr:BatchGetImage"},
		{"repository policy alone", fakeecr.Registry, "secret/manifests/1", bare, 200, "layers"},
		{"explicit deny", fakeecr.Registry, "secret/manifests/1", good, 403, "explicit deny in a resource-based"},
		{"missing tag", fakeecr.Registry, "web/manifests/2", good, 404, "MANIFEST_UNKNOWN"},
		{"missing repository", fakeecr.Registry, "api/manifests/1", good, 404, "NAME_UNKNOWN"},
		{"shared across accounts", other, "shared/manifests/1", good, 200, "layers"},
		{"shared, but no identity policy", other, "shared/manifests/1", bare, 403, "no identity-based"},
		{"unshared", other, "private/manifests/1", good, 403, "no resource-based"},
		{"missing in another account", other, "api/manifests/1", good, 403, "no resource-based"},
		{"EKS image", fakeecr.EKSRegistry, "eks/pause/manifests/1", good, 200, "layers"},
		{"EKS listing", fakeecr.EKSRegistry, "eks/pause/tags/list", good, 403, "ecr:ListImages"},
		{"page too large", fakeecr.Registry, "web/tags/list?n=1001", good, 405, "maxResults"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+tt.host+"/v2/"+tt.path, nil))
			if tt.password != "" {
				req.SetBasicAuth("AWS", tt.password)
			}
			resp, err := client.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			if body := string(must(io.ReadAll(resp.Body))); resp.StatusCode != tt.status || !strings.Contains(body, tt.body) {
				t.Errorf("got %d %s, want %d with %q", resp.StatusCode, body, tt.status, tt.body)
			}
		})
	}
}

func TestPushAndPull(t *testing.T) {
	s := fakeecr.New(t)
	login := as(s, "AWS", s.Role("ci", fakeecr.PowerUser...).Password(fakeecr.Region))
	ref := name.MustParseReference(fakeecr.Registry + "/team/web:1")
	index := testimage.Index("web", "linux/amd64", "linux/arm64")

	wantError(t, remote.WriteIndex(ref, index, login...), "NAME_UNKNOWN")
	s.Repository(ref.Context().Name()).SetImmutable(true)
	if err := remote.WriteIndex(ref, index, login...); err != nil {
		t.Fatal(err)
	}
	if got, _ := s.Lookup(ref.Name()); got != testimage.Digest(index) {
		t.Errorf("the tag points to %s, want %s", got, testimage.Digest(index))
	}
	if err := validate.Index(must(remote.Index(ref, login...))); err != nil {
		t.Error(err)
	}
	if s.Count(fakeecr.Host(fakeecr.BlobHostIn(fakeecr.Region))) == 0 {
		t.Error("no blob came from the blob store")
	}
	wantError(t, remote.Write(ref, testimage.Sleeper("other"), login...), "TAG_INVALID")
}

func TestOtherRegistries(t *testing.T) {
	s := fakeecr.New(t)
	s.RequireBasic("basic.test", "ann", "secret")
	s.RequireBearer("bearer.test", "ann", "secret")
	for _, tt := range []struct{ host, user, password, refusal string }{
		{"open.test", "", "", ""},
		{s.Listen("open.test"), "", "", ""},
		{fakeecr.Public, "", "", ""},
		{"basic.test", "ann", "secret", ""},
		{"basic.test", "ann", "wrong", "UNAUTHORIZED"},
		{"bearer.test", "ann", "secret", ""},
		{"bearer.test", "", "", "UNAUTHORIZED"},
	} {
		s.Push(tt.host+"/web:1", testimage.Sleeper("web"))
		image, err := remote.Image(must(name.ParseReference(tt.host+"/web:1")), as(s, tt.user, tt.password)...)
		if tt.refusal != "" {
			wantError(t, err, tt.refusal)
		} else if err := validate.Image(must(image, err)); err != nil {
			t.Errorf("%s: %v", tt.host, err)
		}
	}
}

func TestTagsComeInPages(t *testing.T) {
	s := fakeecr.New(t)
	image := testimage.Sleeper("web")
	for i := range 250 {
		s.Push(fmt.Sprint("open.test/web:", i), image)
	}
	tags := must(remote.List(must(name.NewRepository("open.test/web")), append(as(s, "", ""), remote.WithPageSize(0))...))
	if pages := s.Count(fakeecr.Ops(fakeecr.ListTags)); len(tags) != 250 || pages != 3 {
		t.Errorf("got %d tags on %d pages, want 250 on 3", len(tags), pages)
	}
}

func TestFaults(t *testing.T) {
	s := fakeecr.New(t)
	image := testimage.Sleeper("web")
	s.Push("open.test/web:1", image)
	pull := func() error {
		once := remote.WithRetryBackoff(remote.Backoff{Steps: 1})
		pulled, err := remote.Image(name.MustParseReference("open.test/web:1"), append(as(s, "", ""), once, remote.WithRetryStatusCodes(0))...)
		if err != nil {
			return err
		}
		return validate.Image(pulled)
	}

	lift := s.Inject(fakeecr.Ops(fakeecr.Download), fakeecr.DenyBlobStore)
	wantError(t, pull(), "<Code>AccessDenied</Code>")
	lift()
	s.Inject(fakeecr.First(1, fakeecr.Ops(fakeecr.GetManifest)), fakeecr.Throttle)
	wantError(t, pull(), "TOOMANYREQUESTS")
	if err := pull(); err != nil {
		t.Errorf("with the faults over: %v", err)
	}
	s.CorruptBlob(testimage.Config(image))
	wantError(t, pull(), "checksum")
	s.DeleteBlob("open.test/web", testimage.Config(image))
	wantError(t, pull(), "BLOB_UNKNOWN")
	s.Delete("open.test/web:1")
	wantError(t, pull(), "MANIFEST_UNKNOWN")
	s.SetCertificate("open.test", fakeecr.Untrusted)
	wantError(t, pull(), "unknown authority")
}
