// Package testimage builds small images, good and broken, for the ECR stand-in
// to serve. The same arguments always give the same digest, and images with
// different ids differ in their last layer, so a node must download each one.
//
//	ecr.Push(fakeecr.Registry+"/web:1", testimage.Sleeper("web"))
//	ecr.Push(fakeecr.Registry+"/web:2", testimage.Index("web 2", "linux/amd64", "linux/arm64"))
//
// The results are go-containerregistry's, so its mutate package applies.
package testimage

import (
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Native is the platform of the lab's nodes.
const Native = "linux/" + runtime.GOARCH

// Foreign is a platform that the lab's nodes cannot run.
var Foreign = map[bool]string{true: "linux/arm64", false: "linux/amd64"}[runtime.GOARCH == "amd64"]

// Pause is a sandbox image.
func Pause() v1.Image { return Sleeper("pause") }

// Sleeper runs until it is told to stop, whatever its arguments. Its program is
// /pause, and also each of the further paths given.
func Sleeper(id string, paths ...string) v1.Image { return build(id, Native, sleep, paths) }

// SleeperFor is a Sleeper for another platform, such as "linux/arm/v7".
func SleeperFor(id, platform string, paths ...string) v1.Image {
	return build(id, platform, sleep, paths)
}

// Crasher exits with status 1 at once. Its program is where a Sleeper's is.
func Crasher(id string, paths ...string) v1.Image { return build(id, Native, crash, paths) }

// Index holds a Sleeper for each platform.
func Index(id string, platforms ...string) v1.ImageIndex {
	images := make([]v1.Image, len(platforms))
	for i, platform := range platforms {
		images[i] = SleeperFor(id, platform)
	}
	return IndexOf(images...)
}

// IndexOf lists the images under the platforms that their configurations name.
func IndexOf(images ...v1.Image) v1.ImageIndex {
	entries := make([]mutate.IndexAddendum, len(images))
	for i, image := range images {
		entries[i] = mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: must(image.ConfigFile()).Platform()}}
	}
	return mutate.AppendManifests(empty.Index, entries...)
}

// WithLayers puts more layers on top of an image.
func WithLayers(image v1.Image, layers ...v1.Layer) v1.Image {
	return must(mutate.AppendLayers(image, layers...))
}

// LastLayer is the digest of the layer that the image shares with no other.
func LastLayer(image v1.Image) v1.Hash {
	layers := must(image.Manifest()).Layers
	return layers[len(layers)-1].Digest
}

// Config is the digest of the image's configuration, which a node calls the image's id.
func Config(image v1.Image) v1.Hash { return must(image.ConfigName()) }

// Digest is the digest of an image's or an index's manifest.
func Digest(image interface{ Digest() (v1.Hash, error) }) v1.Hash { return must(image.Digest()) }

func build(id, platform string, does behaviour, paths []string) v1.Image {
	p := must(v1.ParsePlatform(platform))
	programs := []File{{Path: "pause", Content: program(p.Architecture, does)}}
	for _, path := range paths {
		programs = append(programs, File{Path: path, Content: programs[0].Content})
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image = must(mutate.ConfigFile(image, &v1.ConfigFile{
		OS: p.OS, Architecture: p.Architecture, Variant: p.Variant, OSVersion: p.OSVersion,
		Config: v1.Config{Entrypoint: []string{"/pause"}, Env: []string{"PATH=/usr/local/bin:/usr/bin:/"}},
		RootFS: v1.RootFS{Type: "layers"},
	}))
	return WithLayers(image, Layer(programs...), Layer(File{Path: "id", Content: []byte(id + " " + platform)}))
}

// must is for steps that work in memory, and fail only when a test misuses them.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
