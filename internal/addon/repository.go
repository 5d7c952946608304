package addon

import (
	"context"
	"fmt"
	"strings"

	"github.com/surepull/surepull/internal/finding"
	"github.com/surepull/surepull/internal/imageref"
	"github.com/surepull/surepull/internal/registry"
	"github.com/surepull/surepull/internal/remedy"
	"github.com/surepull/surepull/internal/scrub"
)

// A PullError is an image that the registry did not serve.
type PullError struct {
	Image   string
	Failure *registry.Failure

	login error // why the caller had no credentials to offer, if that is known
}

func (e *PullError) Error() string {
	if e.Failure.Conclusive() {
		return fmt.Sprintf("%s does not pull: %s", e.Image, e.Failure)
	}
	return fmt.Sprintf("could not check %s: %s", e.Image, e.Failure)
}

// Finding explains the failure. One that may be the caller's alone is only a warning.
func (e *PullError) Finding() finding.Finding {
	failure := e.Failure
	f := finding.New(failure.Cause)
	f.Alternatives, f.Registry, f.Images = failure.Alternatives, imageref.HostOf(e.Image), []string{e.Image}
	f.Evidence = []finding.Evidence{{Text: failure.Error()}}
	if !failure.Conclusive() {
		f.Severity = finding.Warning
		f.Notes = append(f.Notes, "This is how it looks from here, with your credentials: the nodes may fare differently.")
	}
	if e.login != nil && failure.Refused() {
		f.Evidence = append(f.Evidence, finding.Evidence{Text: scrub.Text(e.login.Error())})
	}
	situation := remedy.Situation{Image: e.Image, Principal: failure.Principal, Action: failure.Action}
	if failure.Host != f.Registry {
		situation.Host = failure.Host
	}
	remedy.Apply(&f, situation)
	return f
}

func (e *PullError) tagMissing() bool { return e != nil && e.Failure.Cause == finding.TagMissing }

// spoilsOneTag reports whether the failure is certain, and leaves hope for the repository's other tags.
func (e *PullError) spoilsOneTag() bool {
	return e.Failure.Conclusive() && e.Failure.Cause != finding.RepositoryMissing
}

// A repository is a place that holds an add-on's images, and the caller's way in.
type repository struct {
	name       string // as it was written, so that the cluster keeps its spelling
	client     *registry.Client
	credential registry.Credential
	login      error
}

// open returns the repository of an image, which need have no tag.
func (r *Resolver) open(ctx context.Context, image imageref.Ref) repository {
	name, _, _ := strings.Cut(image.String(), "@")
	identity, err := r.Logins.Lookup(ctx, image.Host())
	return repository{strings.TrimSuffix(name, ":"+image.Tag()), r.Registry, identity.Credential, err}
}

// image returns the reference to a tag, which must be a valid one.
func (r repository) image(tag string) imageref.Ref { return imageref.MustParse(r.name + ":" + tag) }

// probe follows the pull of an image on each platform as far as its first layer. With no platform it stops at the name.
func (r repository) probe(ctx context.Context, image imageref.Ref, platforms []registry.Platform) (registry.Result, *PullError) {
	result := r.client.Probe(ctx, registry.Request{Image: image, Platforms: platforms, Credential: r.credential, Depth: registry.OneLayer})
	if failure := result.Failure(); failure != nil {
		return result, &PullError{image.String(), failure, r.login}
	}
	for _, platform := range platforms {
		name := registry.FormatPlatform(platform)
		if substitute, ok := result.Substitutes[name]; ok {
			// A runtime would pull it, but Graviton and other 64-bit-only processors could not run it.
			return result, &PullError{Image: image.String(), Failure: &registry.Failure{
				Step: registry.StepPlatform, Cause: finding.PlatformMissing, Host: image.Host(), Platform: name,
				Err: fmt.Errorf("there is no build for %s, only one for %s", name, substitute),
			}}
		}
	}
	return result, nil
}

func (r repository) tags(ctx context.Context) ([]string, *registry.Failure) {
	return r.client.Tags(ctx, r.image("latest"), r.credential)
}
