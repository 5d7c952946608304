package registry

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/opencontainers/go-digest"
)

// A Cache keeps content by digest. It supplies bytes and never existence:
// a probe still asks the registry for everything that it takes from here.
type Cache interface {
	Get(digest.Digest) ([]byte, bool)
	Put(digest.Digest, []byte)
	// Seen reports whether See was told of the tagged name, in which case its content is likely here.
	Seen(name string) bool
	See(name string)
}

type noCache struct{}

func (noCache) Get(digest.Digest) ([]byte, bool) { return nil, false }
func (noCache) Put(digest.Digest, []byte)        {}
func (noCache) Seen(string) bool                 { return false }
func (noCache) See(string)                       {}

// diskFormat is the version of the layout below, and the name of the directory that holds it.
const diskFormat = "v1"

// A diskCache is a directory of files named by their digests. Each is verified as it is read,
// so a write that was cut short or that raced with another process is only a miss.
type diskCache struct{ dir string }

// OpenDiskCache returns the cache in dir, which it creates if need be.
func OpenDiskCache(dir string) (Cache, error) {
	dir = filepath.Join(dir, diskFormat)
	return diskCache{dir}, os.MkdirAll(dir, 0o700)
}

func (c diskCache) contentPath(d digest.Digest) string {
	return filepath.Join(c.dir, d.Algorithm().String()+"-"+d.Encoded())
}

func (c diskCache) namePath(name string) string {
	return filepath.Join(c.dir, "name-"+digest.FromString(name).Encoded())
}

func (c diskCache) Get(d digest.Digest) ([]byte, bool) {
	if d.Validate() != nil {
		return nil, false
	}
	content, err := os.ReadFile(c.contentPath(d))
	return content, err == nil && matches(d, content)
}

// A failed write costs only a download next time.
func (c diskCache) Put(d digest.Digest, content []byte) {
	_ = os.WriteFile(c.contentPath(d), content, 0o600)
}

func (c diskCache) Seen(name string) bool {
	_, err := os.Stat(c.namePath(name))
	return err == nil
}

func (c diskCache) See(name string) { _ = os.WriteFile(c.namePath(name), nil, 0o600) }

// A memoryCache drops entries at random once it is full. Unlike dropping the
// oldest, that keeps most of its worth under sweeps that are a little too large for it.
type memoryCache struct {
	mu      sync.Mutex
	entries map[string][]byte
	room    int
}

// NewMemoryCache returns a cache that holds about size bytes.
func NewMemoryCache(size int) Cache { return &memoryCache{entries: map[string][]byte{}, room: size} }

func (c *memoryCache) Get(d digest.Digest) ([]byte, bool)  { return c.load(d.String()) }
func (c *memoryCache) Put(d digest.Digest, content []byte) { c.store(d.String(), content) }
func (c *memoryCache) See(name string)                     { c.store(name, nil) }

func (c *memoryCache) Seen(name string) bool {
	_, ok := c.load(name)
	return ok
}

func (c *memoryCache) load(key string) ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	content, ok := c.entries[key]
	return content, ok
}

func (c *memoryCache) store(key string, content []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.entries[key]; ok {
		return
	}
	c.entries[key] = content
	c.room -= len(key) + cap(content)
	for key, content := range c.entries {
		if c.room >= 0 {
			break
		}
		delete(c.entries, key)
		c.room += len(key) + cap(content)
	}
}
