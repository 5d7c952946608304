package testimage

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A File is an entry of a layer. All are executable.
type File struct {
	Path    string
	Content []byte
}

// Layer holds the files. It is gzip without compression, so it is as large as they are.
func Layer(files ...File) v1.Layer {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, f := range files {
		must(0, w.WriteHeader(&tar.Header{Name: strings.TrimPrefix(f.Path, "/"), Mode: 0o755, Size: int64(len(f.Content))}))
		must(w.Write(f.Content))
	}
	must(0, w.Close())
	return RawLayer(archive.Bytes(), types.OCILayer)
}

// RawLayer is a layer of any media type whose content need not be a tar archive.
func RawLayer(content []byte, mediaType types.MediaType) v1.Layer {
	return gzipLayer{Layer: static.NewLayer(zip(content), mediaType), content: content}
}

func zip(content []byte) []byte {
	var zipped bytes.Buffer
	w := must(gzip.NewWriterLevel(&zipped, gzip.NoCompression))
	must(w.Write(content))
	must(0, w.Close())
	return zipped.Bytes()
}

type gzipLayer struct {
	v1.Layer
	content []byte
}

func (l gzipLayer) DiffID() (v1.Hash, error) { return hash(l.content), nil }

func (l gzipLayer) Uncompressed() (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(l.content)), nil
}

func hash(content []byte) v1.Hash {
	sum, _, err := v1.SHA256(bytes.NewReader(content))
	return must(sum, err)
}
