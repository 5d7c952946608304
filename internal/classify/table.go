package classify

import (
	"slices"

	f "github.com/surepull/surepull/internal/finding"
)

// rules is the only table of reasons. The first that applies wins, so the order runs from the
// inside of an error chain outwards: what the node, the network or the registry said in so many
// words comes before a bare status, and that before the wrappers that runtimes put on anything.
var rules = slices.Concat(kubeletRules, nodeRules, formatRules, transportRules, registryRules, statusRules, fallbackRules)

// The pull never left the kubelet or the runtime's front door.
var kubeletRules = []rule{
	{cause: f.ProviderFailed, proof: anywhere, phrases: []string{
		"Failed to register CRI auth plugins", "Failed getting credential from external registry credential provider",
		"Failed to provide credentials for image", "error execing credential provider plugin",
		"Error running credential provider plugin", "error decoding credential provider plugin response",
		"failed to validate credential provider config", "credential provider plugin did not return a valid",
		"plugin binary executable * did not exist", "plugin binary executable did not exist", "plugin binary directory * did not exist",
		"credential plugin response did not match", "while requesting ECR authorization token", "error getting credentials from ECR",
		"Failed to get credential from ACR",
		// Docker's helper, installed as if it were a provider, takes the request for an address.
		"Error parsing the serverURL error parse URL", "serverURL kind CredentialProviderRequest",
	}},
	{cause: f.PullSecretMissing, proof: anywhere, phrases: []string{
		"FailedToRetrieveImagePullSecret", "Unable to retrieve some image pull secrets", "Unable to retrieve pull secret",
	}},
	// Newer kubelets decode a pod's secrets before they pull, and give the decoder's error as the container's.
	{cause: f.PullSecretMalformed, proof: anywhere, phrases: []string{
		"failed to * for * with illegal base64 data", "failed to * for * with unable to parse auth field",
		"Failed: Error: illegal base64 data", "kubelet Error: illegal base64 data", "Failed * Error: illegal base64 data",
		"kubelet, * Error: illegal base64 data",
		"Error: unable to parse auth field, must be formatted",
	}},
	{cause: f.NeverPull, proof: anywhere, phrases: []string{
		"ErrImageNeverPull", "Init:ErrImageNeverPull", "is not present with pull policy of Never",
	}},
	{cause: f.KubeletQPS, proof: anywhere, phrases: []string{"pull QPS exceeded"}},
	{cause: f.InvalidReference, proof: anywhere, phrases: []string{
		"InvalidImageName", "Init:InvalidImageName", "Failed to apply default image tag", "invalid reference format",
	}},
	{cause: f.InvalidReference, phrases: []string{
		"couldn't parse image", "failed to parse image reference", "must be lowercase", "invalid checksum digest",
		"unsupported digest algorithm", "repository name must", "cannot specify 64-byte hexadecimal strings", "invalid tag format",
		"object required", "hostname required", "name invalid",
		"references with both a tag and digest are currently not supported",
	}},
	{cause: f.ShortNameUnresolved, proof: anywhere, phrases: []string{
		"short name mode is enforcing", "short-name * did not resolve", "short-name resolution enforced",
		"trying to pull an unqualified image", "no unqualified-search registries", "is a short name and no search registries",
	}},
	{cause: f.ShortNameUnresolved, phrases: []string{"returns ambiguous list"}},
	{cause: f.SignatureRejected, proof: anywhere, phrases: []string{
		"Source image rejected", "SignatureValidationFailed", "Running image * is rejected by policy",
		"open /etc/containers/policy.json", "no policy.json file found", "No valid trust data for", "remote trust data does not exist",
	}},
	{cause: f.SignatureRejected, phrases: []string{
		"A signature was required", "is rejected by policy", "invalid policy in", "signature validation failed",
		"None of the signatures were accepted", "signature verification failed", "image verifier * blocked pull",
		"Invalid GPG signature",
	}},
	{cause: f.RuntimeDown, proof: anywhere, phrases: []string{
		"unknown service runtime.v1.ImageService", "unknown service runtime.v1alpha2.ImageService",
	}},
	{cause: f.RuntimeDown, phrases: []string{
		"Cannot connect to the Docker daemon", "dial unix", "transport is closing", "error reading from server: EOF",
		"error reading from server: read unix", "unknown service", "server is not initialized yet",
		"grpc: the connection is unavailable", "grpc: the client connection is closing", "all SubConns are in TransientFailure",
		"Unavailable desc = connection", "Unavailable desc = closing transport", "error during connect", "ttrpc: closed",
		"make sure you are running as root and the", "failed to connect to the docker API", "validate service connection",
	}},
}

// Something failed on the node's own disk. Lack of space outranks the step that met it.
var nodeRules = []rule{
	{cause: f.DiskFull, phrases: []string{
		"no space left on device", "disk quota exceeded", "not enough space on the disk", "There is not enough space",
		"Thin Pool has * free", "Insufficient free space",
	}},
	{cause: f.ContentCorrupt, proof: anywhere, phrases: []string{"filesystem layer verification failed"}},
	{cause: f.ContentCorrupt, phrases: []string{
		"unexpected commit digest", "unexpected commit size", "failed size validation", "Digest did not match",
		"digest mismatch", "image config verification failed", "manifest verification failed", "image verification failed",
		"Manifest does not match provided manifest digest", "does not match expected digest", "blob size mismatch",
		"Size mismatch when copying", "wrong diff id calculated on extraction",
		"gzip: invalid checksum", "flate: corrupt input", "layers from manifest don't match image configuration",
		"invalid rootfs in image configuration", "unexpected digest",
	}},
	{cause: f.ImageStoreCorrupt, proof: anywhere, phrases: []string{
		"containerd container: copying of parent failed: failed to stat", "containerd container: failed to stat parent",
		"containerd container: parent snapshot * does not exist", "containerd container: failed to create snapshot: missing parent",
		"container storage: layer not known", "daemon: layer does not exist",
	}},
	{cause: f.ImageStoreCorrupt, or: or(f.UnpackFailed), phrases: []string{
		"parent snapshot * does not exist", "missing parent * bucket", "failed to stat parent", "failed to stat snapshot",
		"failed to get parent snapshot", "target snapshot * already exists", "snapshot * does not exist", "layer not known",
		"layer does not exist", "failed to get layer", "unable to prepare extraction snapshot: target snapshot",
		"error creating overlay mount to * no such file or directory", "failed to rename: rename", "error locating layer",
		"content digest * not found", "blob not found: not found", "blob * expected at", "readlink * no such file or directory",
		"readlink * invalid argument", "bolt: invalid database", "locating item named", "failed to get reader from content store",
		"Id or size of image * is not set", "error creating read-write layer with ID", "commit failed: rename",
		// Docker's store lacks a parent layer. A file that the new layer lacks comes wrapped in a tar error.
		"register layer: open * no such file", "register layer: stat * no such file", "register layer: lstat * no such file",
		"register layer: symlink * no such file", "register layer: rename * file exists", "register layer: error creating overlay mount",
	}},
}

// The registry served something that this runtime cannot use.
var formatRules = []rule{
	{cause: f.Schema1Manifest, proof: anywhere, phrases: []string{
		"Pulling Schema 1 images have been deprecated", "schema 1 image manifests are no longer supported",
		"manifest version 2, schema 1 support is disabled", "manifest version 2, schema 1 support has been removed",
		"SCHEMA1 is no longer supported",
	}},
	{cause: f.Schema1Manifest, or: or(f.ContentMissing), phrases: []string{"content descriptor * SCHEMA1"}},
	{cause: f.Schema1Manifest, phrases: []string{"SCHEMA1", "failed to convert schema1 image", "unsupported schema version 1"}},
	{cause: f.PlatformMissing, proof: anywhere, phrases: []string{
		"no match for platform in manifest", "no matching manifest for", "image operating system * cannot be used on this platform",
		"no image found in manifest list for", "no image found in image index for",
	}},
	{cause: f.PlatformMissing, proof: inDaemon, phrases: []string{
		"does not match the specified platform", "does not provide the specified platform", "no supported platform found in manifest list",
		"image is incompatible with a", "does not contain descriptor matching platform", "no manifest found for platform",
		"no child with platform",
	}},
	{cause: f.UnpackFailed, or: or(f.MediaTypeUnsupported), when: lateUnpack, phrases: []string{"mismatched image rootfs and manifest layers"}},
	{cause: f.MediaTypeUnsupported, or: or(f.UnpackFailed), phrases: []string{
		"mismatched image rootfs and manifest layers", "number of layers and diffIDs don't match",
	}},
	{cause: f.MediaTypeUnsupported, proof: anywhere, phrases: []string{
		"mediaType in manifest should be", "missing signature key", "unsupported image-specific operation on artifact",
		"unsupported manifest media type",
	}},
	{cause: f.MediaTypeUnsupported, proof: inDaemon, phrases: []string{
		"unsupported media type", "unexpected media type", "unknown media type", "unsupported mediatype", "no processor for media-type",
		"unsupported manifest format", "unsupported manifest type", "unsupported MIME type", "unsupported docker v2s2 media type",
		"unknown manifest media type", "Encountered remote * * when fetching", "accept header does not support OCI",
		"OCI manifest found, but", "OCI index found, but", "unexpected config media type", "invalid manifest media type",
		"unsupported schema version", "missing private key needed for decryption", "unsupported layer media type",
		"invalid mixed OCI image", "invalid mixed Docker", "Encountered remote * when fetching",
	}},
}

var (
	lookupFailures = []string{
		"no such host", "server misbehaving", "dial tcp: lookup", "lookup * on", "Temporary failure in name resolution",
		"Name or service not known", "No address associated with hostname", "lookup * Try again", "lookup * i/o timeout",
		"Name does not resolve", "cannot unmarshal DNS message", "getaddrinfow",
	}
	connectionFailures = []string{
		"i/o timeout", "connection refused", "connection reset by peer", "connection timed out", "no route to host",
		"network is unreachable", "host is unreachable", "host is down", "TLS handshake timeout", "operation timed out",
		"Client.Timeout exceeded", "request canceled while waiting for connection", "timeout awaiting response headers",
		"cannot assign requested address", "broken pipe", "connection aborted", "actively refused it", "connectex",
		"forcibly closed by the remote host", "use of closed network connection", "http2: client connection lost",
		"server closed idle connection", "remote error: tls", "dial tcp", "read tcp", "write tcp",
		"Get URL: EOF", "Head URL: EOF", "Post URL: EOF", "Get URL: unexpected EOF", "Head URL: unexpected EOF",
		"Get URL: context deadline exceeded", "Head URL: context deadline exceeded", "Network timed out",
		"server sent GOAWAY", "transport connection broken", "connection issue between the task and", "Get URL: Timeout",
	}
)

// No HTTP answer came back.
var transportRules = []rule{
	{cause: f.ProxyFailure, phrases: []string{
		"proxyconnect tcp", "Proxy Authentication Required", "socks connect", "invalid proxy address", "Tunnel Connection Failed",
		"authenticationrequired", "URLBlocked", "error connecting to proxy", "via HTTPS proxy", "Proxy Authorization Required",
	}},
	{cause: f.ClockOrCertExpired, phrases: []string{"certificate has expired", "is not yet valid", "certificate is expired"}},
	{cause: f.TLSUntrusted, phrases: []string{
		"x509", "failed to verify certificate", "certificate signed by unknown authority", "tls: bad certificate",
		"tls: certificate required", "tls: unknown certificate", "failed to load CA file", "get TLSConfig for registry",
		"CA_FILE: no such file or directory", "missing client certificate", "missing key * for client certificate",
	}},
	{cause: f.PlainHTTP, phrases: []string{
		"server gave HTTP response to HTTPS client", "first record does not look like a TLS handshake", "tls: oversized record received",
	}},
	{cause: f.ProxyFailure, phrases: tunnelRefused("Forbidden", "Service Unavailable", "Bad Gateway", "Gateway Timeout",
		"Gateway Time-out", "Method Not Allowed", "Bad Request", "Internal Server Error", "Access denied", "Not Found", "Moved Temporarily",
		"Unable to connect", "Parent proxy", "Cannot Connect", "Proxy Error", "Connection not allowed", "Filtered")},
	{cause: f.BlobStoreUnreachable, or: or(f.DNSFailure), when: toStorage, phrases: lookupFailures},
	{cause: f.BlobStoreUnreachable, when: toStorage, phrases: connectionFailures},
	{cause: f.DNSFailure, phrases: lookupFailures},
	{cause: f.ContentCorrupt, or: or(f.NetworkUnreachable), unless: resolving | tokenRequest, phrases: []string{
		"happened during read: unexpected EOF", "stream error: stream ID", "tls: bad record MAC",
	}},
	{cause: f.NetworkUnreachable, phrases: connectionFailures},
}

// The registry said why.
var registryRules = []rule{
	{cause: f.RateLimited, proof: anywhere, phrases: []string{
		"toomanyrequests: retry-after", "toomanyrequests: Rate exceeded", "toomanyrequests: too many requests",
		"toomanyrequests: Data limit exceeded", "reached your pull rate limit", "unauthenticated pull rate limit",
	}},
	{cause: f.RateLimited, proof: inDaemon, phrases: []string{"toomanyrequests"}},
	{cause: f.RateLimited, phrases: append(status(429), "too many requests", "Rate exceeded", "Data limit exceeded", "rate limit exceeded",
		"Egress is over the account limit")},
	{cause: f.TokenExpired, proof: anywhere, phrases: []string{"Your authorization token has expired"}},
	{cause: f.TokenExpired, proof: inDaemon, phrases: []string{
		"token has expired", "token is expired", "token expired", "expired token", "ExpiredToken", "ExpiredTokenException",
		"token included in the request is expired", "password has expired", "credentials have expired", "jwt expired",
		"Token failed verification: expired", "token is no longer valid",
	}},
	{cause: f.RegistryRefused, proof: inDaemon, phrases: []string{
		"is not allowed access", "requires billing", "billing account", "billing to be enabled", "UserProjectMissing",
		"US export control", "in your location", "from your location", "in your country", "prohibited by organization's policy",
		"VPC Service Controls", "vpcServiceControls", "API has not been used in project", "project has been deleted",
		"Container Registry is deprecated", "quota exceeded", "exceeded its quota", "has been suspended", "is disallowed",
		"configured policy in", "cannot be pulled due to configured policy", "IP allow list", "is blocked in", "Payment Required",
		"Unavailable For Legal Reasons", "Registry Access Management", "Consumer * has been suspended",
	}},
	{cause: f.PullSecretMalformed, phrases: []string{
		"illegal base64 data", "unable to parse auth field", "invalid auth configuration file", "invalid decoded auth",
		"error unmarshalling content: invalid character", "failed to parse auth", "must be formatted as base64",
		// The kubelet reports a secret that is not JSON in the decoder's words, with no wrapper between.
		"Failed to pull image *: invalid character", "Failed to pull image *: unexpected end of JSON input",
		"Failed to pull image *: json: cannot unmarshal", "ErrImagePull: invalid character",
		"ErrImagePull: unexpected end of JSON input", "ErrImagePull: json: cannot unmarshal",
	}},
	{cause: f.CredentialsMissing, or: or(f.ProviderFailed), when: ecr, proof: anywhere, phrases: []string{"no basic auth credentials"}},
	{cause: f.CredentialsMissing, proof: anywhere, phrases: []string{"no basic auth credentials"}},
	{cause: f.CredentialsMissing, proof: inDaemon, phrases: []string{
		"Unauthenticated request", "Anonymous caller", "Anonymous users", "anonymous access is not", "no credentials provided",
	}},
	{cause: f.CredentialsRejected, proof: inDaemon, phrases: []string{
		"incorrect username or password", "Authorization Token is invalid", "token included in the request is invalid",
		"Bad credentials", "BAD_CREDENTIAL", "Invalid Username or Password", "HTTP Basic: Access denied", "invalid_token",
		"Wrong username was used", "Invalid clientid or client secret", "Application not registered with AAD",
		"Unable to parse json key", "Not a valid service account", "Bad props auth token", "invalid_grant",
		"unauthorized: authentication failed", "unauthorized: Invalid credentials", "Could not find robot with",
		"Token failed verification", "incorrect authentication credentials", "too many failed login attempts", "recurrent login failures",
		"unauthorized: The token is invalid", "unauthorized: invalid", "credentials are not valid", "Invalid user credentials",
	}},
	{cause: f.AccessDenied, or: or(f.RepositoryMissing), proof: inDaemon, phrases: []string{
		"no resource-based policy allows", "or it may not exist", "or may not exist",
	}},
	{cause: f.AccessDenied, proof: anywhere, phrases: []string{
		"not authorized to perform: ecr:BatchGetImage", "not authorized to perform: ecr:GetDownloadUrlForLayer",
	}},
	{cause: f.AccessDenied, proof: inDaemon, phrases: []string{
		"is not authorized to perform", "permission_denied", "denied: Permission", "Caller does not have permission",
		"does not have storage.objects.get access", "token has insufficient scopes", "does not match expected scopes",
		"does not have permissions for the manifest", "The client does not have permission",
	}},
	{cause: f.RepositoryMissing, or: or(f.CredentialsMissing, f.AccessDenied), unless: officialImage, proof: inDaemon,
		phrases: []string{"does not exist or no pull access"}},
	{cause: f.RepositoryMissing, proof: inDaemon, phrases: []string{
		"name unknown", "NAME_UNKNOWN", "does not exist in the registry with id", "repository name not known to registry",
		"repository * not found", "repository not found", "unknown: project * not found", "unauthorized: project * not found",
		"project not found", "unknown: repository * does not exist", "unknown: project * does not exist",
		"invalid repository name", "does not exist or no pull access",
	}},
	{cause: f.ContentMissing, proof: inDaemon, phrases: []string{
		"could not fetch content descriptor", "content at URL not found", "blob unknown", "unknown blob", "BLOB_UNKNOWN",
		"NoSuchKey", "BlobNotFound", "manifest blob unknown",
	}},
	{cause: f.ContentMissing, when: downloading, phrases: []string{"manifest unknown"}},
	{cause: f.TagMissing, proof: anywhere, phrases: []string{"manifest unknown", "MANIFEST_UNKNOWN", "manifest for * not found"}},
	{cause: f.TagMissing, proof: inDaemon, phrases: []string{
		"Requested image not found", "was deleted or has expired", "Tag * not found", "manifest tagged by * is not found",
		"unknown: artifact * not found", "The named manifest is not known", "manifest not found", "tag does not exist",
	}},
}

var (
	unauthorized = append(status(401), "unauthorized", "authentication required", "Authentication is required", "Not Authorized")
	forbidden    = append(status(403), "forbidden", "AccessDenied", "denied: denied", "denied: Access denied", "URL: denied", "daemon: denied", "in *: denied")
	// Registries that hide whether a repository exists answer so.
	vagueDenials = []string{
		"insufficient_scope", "requested access to the resource is denied", "may require 'docker login'", "may require authorization",
		"access to the requested resource is not authorized",
	}
)

// The registry gave little more than a status, so the stage decides what it means.
var statusRules = []rule{
	{cause: f.RegistryUnavailable, phrases: append(status(500, 501, 502, 503, 504, 507, 520, 521, 522, 523, 524, 525, 530),
		"504 Gateway Time-out", "503 Service Temporarily Unavailable", "unavailable: service unavailable")},
	{cause: f.RegistryUnavailable, proof: inDaemon, phrases: []string{
		"unexpected HTTP status: 500", "unexpected HTTP status: 502", "unexpected HTTP status: 503", "unexpected HTTP status: 504",
	}},
	{cause: f.CredentialsMissing, or: or(f.RepositoryMissing), when: anonymousToken, phrases: slices.Concat(unauthorized, forbidden)},
	{cause: f.CredentialsRejected, when: withLogin, phrases: slices.Concat(unauthorized, status(400))},
	{cause: f.AccessDenied, or: or(f.CredentialsRejected), when: withLogin | google, phrases: forbidden},
	{cause: f.CredentialsRejected, or: or(f.AccessDenied), when: withLogin, phrases: forbidden},
	{cause: f.CredentialsRejected, or: or(f.CredentialsMissing), phrases: []string{"invalid username/password"}},
	{cause: f.AccessDenied, or: or(f.CredentialsMissing), when: tokenRequest, phrases: forbidden},
	{cause: f.BlobDenied, when: downloading, unless: resolving | toManifest, phrases: forbidden},
	{cause: f.RegistryRefused, or: or(f.AccessDenied, f.ProxyFailure), phrases: []string{"error parsing HTTP 403 response body"}},
	// containerd looks for a digest among the blobs once it is not among the manifests, and ECR wants another right for that.
	{cause: f.AccessDenied, or: or(f.TagMissing), when: resolving | toBlob, phrases: forbidden},
	{cause: f.AccessDenied, or: or(f.TokenExpired, f.RepositoryMissing), when: ecr, phrases: forbidden},
	{cause: f.AccessDenied, or: or(f.CredentialsMissing), phrases: []string{"denied: access forbidden"}},
	{cause: f.RepositoryMissing, when: officialImage, phrases: vagueDenials},
	{cause: f.RepositoryMissing, or: or(f.CredentialsMissing, f.AccessDenied), when: dockerHub, phrases: vagueDenials},
	{cause: f.AccessDenied, or: or(f.CredentialsMissing, f.RepositoryMissing), phrases: []string{"requested access to the resource is denied"}},
	{cause: f.AccessDenied, or: or(f.RegistryRefused), phrases: forbidden},
	{cause: f.CredentialsMissing, or: or(f.RepositoryMissing, f.AccessDenied), phrases: vagueDenials},
	{cause: f.AccessDenied, or: or(f.CredentialsMissing, f.CredentialsRejected), proof: inDaemon, phrases: []string{"unauthorized to access repository"}},
	// Late releases of containerd 1.7, and 2.x, have other words for an anonymous pull.
	{cause: f.CredentialsRejected, or: or(f.CredentialsMissing), phrases: []string{"request to URL: 401"}},
	{cause: f.CredentialsMissing, or: or(f.CredentialsRejected, f.ProviderFailed), when: ecr, phrases: unauthorized},
	{cause: f.CredentialsMissing, or: or(f.CredentialsRejected), phrases: unauthorized},
	{cause: f.ContentMissing, when: downloading, unless: resolving, phrases: append(status(404), "not found")},
	// ECR answers 400 to a token from another region.
	{cause: f.RegistryRefused, or: or(f.CredentialsRejected), when: ecr, phrases: status(400)},
	{cause: f.RegistryRefused, phrases: append(status(400, 402, 405, 406, 409, 410, 412, 414, 418, 421, 422, 423, 431, 451),
		"unknown: bad request", "stopped after 10 redirects")},
}

// Nothing more exact was said.
var fallbackRules = []rule{
	{cause: f.PullTimeout, proof: anywhere, phrases: []string{"cancel pulling image", "Could not transition to pulled"}},
	{cause: f.RuntimeDown, or: or(f.PullTimeout), when: inspecting, phrases: []string{"context deadline exceeded", "operation timeout"}},
	{cause: f.PullTimeout, phrases: []string{
		"context canceled", "context deadline exceeded", "request canceled", "code = Canceled", "code = DeadlineExceeded",
		"because of no progress", "operation timeout", "pull has been cancelled", "RST_STREAM with error code: CANCEL",
		"inactivity time exceeded", "timed out waiting for the condition",
	}},
	{cause: f.UnpackFailed, or: or(f.ContentCorrupt), phrases: []string{"invalid tar header", "gzip: invalid header", "magic number mismatch"}},
	{cause: f.ContentCorrupt, or: or(f.UnpackFailed), when: unpacking, phrases: []string{"unexpected EOF"}},
	// A download that containerd cancels for lack of progress can end so too.
	{cause: f.ContentCorrupt, or: or(f.NetworkUnreachable, f.PullTimeout), phrases: []string{
		"unexpected EOF", "failed to read expected number of bytes", "short read: expected",
	}},
	{cause: f.UnpackFailed, phrases: []string{
		"failed to extract layer", "failed to register layer", "failed to unpack image", "error unpacking image",
		"failed to prepare extraction snapshot", "ApplyLayer", "processing tar file", "adding layer with blob",
		"insufficient UIDs or GIDs", "max depth exceeded", "unpacking failed", "failed to convert whiteout file",
	}},
	{cause: f.ContentCorrupt, or: or(f.ImageStoreCorrupt), phrases: []string{"failed commit on ref", "unexpected end of JSON input"}},
	{cause: f.SandboxImageMissing, when: sandbox, unless: resolving, phrases: []string{"image * not found", "image not known"}},
	{cause: f.SandboxImageMissing, when: sandbox, unless: resolving, proof: inDaemon, phrases: []string{"No such image"}},
	{cause: f.ImageStoreCorrupt, proof: anywhere, phrases: []string{"failed to get image from containerd"}},
	{cause: f.UnpackFailed, or: or(f.ImageStoreCorrupt), phrases: []string{"read-only file system", "input/output error", "structure needs cleaning"}},
	{cause: f.MediaTypeUnsupported, phrases: []string{"manifest invalid"}},
	{cause: f.TagMissing, or: or(f.RepositoryMissing), unless: inspecting, phrases: append(status(404), "not found", "404 page not found")},
	{cause: f.RegistryUnavailable, or: or(f.NetworkUnreachable), proof: anywhere, phrases: []string{"RegistryUnavailable"}},
	{cause: f.RegistryUnavailable, or: or(f.NetworkUnreachable), phrases: []string{"because the registry is"}},
	{cause: f.NetworkUnreachable, phrases: append(status(408), "EOF")},
	// A web page came where JSON should have.
	{cause: f.ProxyFailure, or: or(f.MediaTypeUnsupported), phrases: []string{"invalid character '<' looking for beginning of value"}},
	// containerd says this only when no HTTP answer came, so it holds whatever the transport's words were.
	{cause: f.BlobStoreUnreachable, or: or(f.ProxyFailure, f.TLSUntrusted), when: toStorage, phrases: []string{"failed to do request"}},
	{cause: f.NetworkUnreachable, or: or(f.ProxyFailure, f.TLSUntrusted), phrases: []string{"failed to do request: * URL: *"}},
	// containerd words a 404 differently, so a status that was cut off here was a refusal.
	{cause: f.CredentialsMissing, or: or(f.AccessDenied, f.CredentialsRejected), phrases: []string{
		"failed with status code [manifests", "unexpected status code [manifests", "pull access denied",
	}},
}
