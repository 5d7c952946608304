package classify

import "slices"

// Keywords returns strings, in any case, of which every message that matters here holds at
// least one. Each has seven bytes or more, for a fast scan. They are as narrow as they
// can be, because a healthy node says "pull", "image" and "manifest" all day.
func Keywords() []string {
	return slices.Concat(wrapperKeywords, pingKeywords(), reasonKeywords, eventKeywords)
}

// pingKeywords lengthens the too short "/v2/: " of an unquoted URL by each character that a host can end in.
func pingKeywords() []string {
	keywords := []string{"/v1/_ping", "/v1/repositories/"}
	for _, last := range "abcdefghijklmnopqrstuvwxyz0123456789" {
		keywords = append(keywords, string(last)+"/v2/: ")
	}
	return keywords
}

var wrapperKeywords = []string{
	"to pull", "be pulled", "cannot pull", "ecr registry auth", "getimageblob", "pull image", "pull access", "pull failed", "pull sandbox", "with pull", "for pull", "cannotpull",
	"off pulling", "failed pulling", "error pulling", "while pulling", "pulling repository", "parsing http", "pulling from", "pulling image:", "pulling image failed",
	"errimagepull", "imagepullbackoff", "imageinspect", "inspect image", "imagestatus", "image status", "from image service",
	`" failed`, "sandbox image", "sandbox-image.service",
	"resolve ref", "resolve image", "source metadata", "next host", "fetch failed", "httpread", "failed to copy:", "ctr: failed",
	"anonymous token", "oauth token", "bearer token", "bear token", "retrieve auth token",
	"extract layer", "unpack image", "unpacking image", "extraction snapshot", "register layer", "commit on ref",
	"response from daemon", "api error (", "/images/create", "v2 registry", "find image", "download failed",
	"initializing source", "pinging container", "pinging docker", "reading manifest", "manifest list",
	"reading blob", "writing blob", "fetching blob", "image configuration", "/manifests/", "/blobs/", `/v2/": `, `/v2/\": `,
}

var reasonKeywords = []string{
	"credential provider", "credential plugin", "credentialproviderrequest", "provide credentials", "cri auth plugins", "plugin binary",
	"parsing the serverurl", "ecr authorization token", "credentials from ecr", "credential from acr", "retrieveimagepull", "pull secret", "illegal base64",
	"parse auth field", "basic auth credentials", "authorization token has expired", "ecr:batchgetimage", "ecr:getdownloadurl",
	"neverpull", "pull policy", "pull qps", "pull rate", "toomanyrequests", "cancel pulling", "registryunavailable",
	"invalidimagename", "default image tag", "invalid reference format", "short-name", "short name", "unqualified",
	"signaturevalidation", "signature key", "image rejected", "rejected by policy", "policy.json", "trust data",
	"manifest for", "manifest unknown", "manifest_unknown", "in manifest", "manifest media", "manifest.v1+", "schema 1",
	"on this platform", "found in image index", "image-specific operation", "layer verification", "containerd container:",
	"service runtime.v1", "image from containerd", "layer not known", "layer does not", "might be filtered",
}

var eventKeywords = []string{
	`pulling image "`, `pulling image \"`, "docker pull", "podman pull", "crictl pull", "for unknown type",
	"nerdctl pull", "images pull", "image pull ", " i pull ",
	"successfully pulled", "pulled image:", "returns image reference", "already present on machine", "newer image for",
	"image is up to date", "returns sandbox id", "ran pod sandbox", "pod startup duration", "containerstarted",
	"removing image", "removeimage", "imagedelete",
	"push refers", "docker push", "podman push", "docker login", "podman login", "login succeeded",
}
