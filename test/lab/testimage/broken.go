package testimage

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Raw is any manifest at all, with the blobs that go with it. The stand-in
// serves it unexamined.
type Raw struct {
	Type     types.MediaType
	Manifest []byte
	Content  [][]byte
}

// MediaType is the Content-Type that the manifest is served with.
func (r Raw) MediaType() (types.MediaType, error) { return r.Type, nil }

// RawManifest is the manifest's bytes.
func (r Raw) RawManifest() ([]byte, error) { return r.Manifest, nil }

// Blobs is what the manifest points to.
func (r Raw) Blobs() [][]byte { return r.Content }

// Schema1 is a Sleeper in Docker's first format, which containerd 1.7 runs and 2.1 refuses.
func Schema1(id string) Raw {
	layer := Layer(File{Path: "pause", Content: program(runtime.GOARCH, sleep)}, File{Path: "id", Content: []byte(id)})
	blob := must(io.ReadAll(must(layer.Compressed())))
	history := fmt.Sprintf(`{"id":%q,"os":"linux","architecture":%q,"config":{"Entrypoint":["/pause"]}}`, hash(blob).Hex, runtime.GOARCH)
	unsigned := fmt.Sprintf(`{"schemaVersion":1,"name":"image","tag":"latest","architecture":%q,"fsLayers":[{"blobSum":%q}],"history":[{"v1Compatibility":%q}]`,
		runtime.GOARCH, hash(blob), history)
	// Runtimes use the signature block only to find where the signed part ends.
	encode := base64.RawURLEncoding.EncodeToString
	protected := fmt.Appendf(nil, `{"formatLength":%d,"formatTail":%q}`, len(unsigned), encode([]byte("}")))
	signed := fmt.Appendf(nil, `%s,"signatures":[{"header":{"alg":"ES256"},"signature":"","protected":%q}]}`, unsigned, encode(protected))
	return Raw{Type: types.DockerManifestSchema1Signed, Manifest: signed, Content: [][]byte{blob}}
}

// HelmChart is an artifact that is no image.
func HelmChart(id string) Raw {
	return Artifact("application/vnd.cncf.helm.config.v1+json", fmt.Appendf(nil, `{"name":%q,"version":"1.0.0"}`, id),
		"application/vnd.cncf.helm.chart.content.v1.tar+gzip", zip([]byte(id)))
}

// Artifact is an OCI manifest with one configuration and one layer, of any types.
func Artifact(configType types.MediaType, config []byte, layerType types.MediaType, layer []byte) Raw {
	manifest := v1.Manifest{
		SchemaVersion: 2,
		MediaType:     types.OCIManifestSchema1,
		Config:        v1.Descriptor{MediaType: configType, Digest: hash(config), Size: int64(len(config))},
		Layers:        []v1.Descriptor{{MediaType: layerType, Digest: hash(layer), Size: int64(len(layer))}},
	}
	return Raw{Type: manifest.MediaType, Manifest: must(json.Marshal(manifest)), Content: [][]byte{config, layer}}
}

// UnknownLayerType has a layer of a media type that no runtime unpacks.
func UnknownLayerType(id string) v1.Image {
	return WithLayers(Sleeper(id), RawLayer([]byte(id), "application/vnd.wasm.content.layer.v1+wasm"))
}

// Unextractable has a sound layer that cannot be applied: it puts a file inside a file.
func Unextractable(id string) v1.Image {
	return WithLayers(Sleeper(id), Layer(File{Path: "pause/" + id}))
}
