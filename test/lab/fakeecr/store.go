package fakeecr

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/distribution/distribution/v3/configuration"
	"github.com/distribution/distribution/v3/registry/handlers"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/filesystem" // The driver that newStore names.
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sirupsen/logrus"
)

// A store is the distribution registry and its directory. All of the stand-in's
// registries share it, each under a prefix.
type store struct {
	app  *handlers.App
	root string
	// open is read-locked by each request, so that none still writes while the directory is removed.
	open   sync.RWMutex
	closed bool
}

// distribution logs every request to the global logger, and takes no other.
var silence = sync.OnceFunc(func() { logrus.SetLevel(logrus.PanicLevel) })

func newStore(tb testing.TB) *store {
	silence()
	dir := tb.TempDir()
	config := &configuration.Configuration{Storage: configuration.Storage{
		"filesystem":  {"rootdirectory": dir},
		"maintenance": {"uploadpurging": map[any]any{"enabled": false}},
	}}
	config.HTTP.RelativeURLs = true
	st := &store{app: handlers.NewApp(context.Background(), config), root: filepath.Join(dir, "docker", "registry", "v2")}
	tb.Cleanup(st.close)
	return st
}

func (st *store) close() {
	st.open.Lock()
	defer st.open.Unlock()
	st.closed = true
	_ = st.app.Shutdown()
}

// forward has distribution answer the request.
// It calls accepted before the client can hear of a success.
func (st *store) forward(w http.ResponseWriter, r *Request, mayMount bool, accepted func()) {
	st.open.RLock()
	defer st.open.RUnlock()
	if st.closed {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	prefix := r.registry.prefix + "/"
	inner := r.Clone(r.Context())
	inner.URL.Path = "/v2/" + prefix + strings.TrimPrefix(r.URL.Path, "/v2/")
	query := inner.URL.Query()
	if from := query.Get("from"); from != "" && mayMount {
		query.Set("from", prefix+from)
	} else {
		query.Del("from")
		query.Del("mount")
	}
	inner.URL.RawQuery = query.Encode()
	st.app.ServeHTTP(&unprefixer{ResponseWriter: w, prefix: prefix, accepted: accepted}, inner)
}

// An unprefixer keeps a registry's prefix out of the locations that distribution gives.
type unprefixer struct {
	http.ResponseWriter
	prefix   string
	accepted func()
}

func (u *unprefixer) WriteHeader(status int) {
	if location := u.Header().Get("Location"); location != "" {
		u.Header().Set("Location", strings.Replace(location, u.prefix, "", 1))
	}
	if status == http.StatusCreated && u.accepted != nil {
		u.accepted()
	}
	u.ResponseWriter.WriteHeader(status)
}

// The rest reads and writes distribution's directory as its filesystem driver
// lays it out. That seeds thousands of images a second, and broken ones too.

const (
	layerLinks    = "_layers"
	manifestLinks = "_manifests/revisions"
)

func (st *store) blobPath(digest v1.Hash) string {
	return filepath.Join(st.root, "blobs", digest.Algorithm, digest.Hex[:2], digest.Hex, "data")
}

func (st *store) linkPath(repo *Repository, links string, digest v1.Hash) string {
	return filepath.Join(st.root, "repositories", repo.registry.prefix, repo.name, links, digest.Algorithm, digest.Hex, "link")
}

func (st *store) hasBlob(repo *Repository, digest v1.Hash) bool {
	_, err := os.Stat(st.linkPath(repo, layerLinks, digest))
	return err == nil
}

func (st *store) put(repo *Repository, links string, digest v1.Hash, open func() (io.ReadCloser, error)) error {
	if err := create(st.blobPath(digest), open); err != nil {
		return err
	}
	return create(st.linkPath(repo, links, digest), opener([]byte(digest.String())))
}

func (st *store) unlink(repo *Repository, links string, digest v1.Hash) error {
	return os.Remove(st.linkPath(repo, links, digest))
}

// create makes the file, whole or not at all, unless it exists.
func create(path string, open func() (io.ReadCloser, error)) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	content, err := open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "")
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func opener(content []byte) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
}
