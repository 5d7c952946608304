package fakeecr

import (
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const blobStorePath = "/layers/"

// BlobSignature is in the query of every blob store address, and must reach no output.
const BlobSignature = "5ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2"

// redirectToBlob sends the client to a host with an unrelated name, to which it
// must not take its credentials.
func (repo *Repository) redirectToBlob(w http.ResponseWriter, r *Request) *Error {
	digest, err := v1.NewHash(r.Reference)
	if err != nil || !repo.server.store.hasBlob(repo, digest) {
		return errorf(http.StatusNotFound, "BLOB_UNKNOWN", "blob unknown to registry")
	}
	target := url.URL{
		Scheme: "https", Host: BlobHost, Path: blobStorePath + repo.name + "/" + digest.String(),
		RawQuery: "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Expires=3600&X-Amz-Signature=" + BlobSignature,
	}
	if host, port, _ := net.SplitHostPort(r.Host); isLoopback(host) {
		target.Scheme, target.Host = r.scheme(), "localhost:"+port
	} else if r.Region != "" {
		target.Host = BlobHostIn(r.Region)
	}
	w.Header().Set("Location", target.String())
	w.WriteHeader(http.StatusTemporaryRedirect)
	return nil
}

func parseDownload(r *Request) {
	name := strings.TrimPrefix(r.URL.Path, blobStorePath)
	r.Op, r.Repository, r.Reference = Download, path.Dir(name), path.Base(name)
}

func (s *Server) serveDownload(w http.ResponseWriter, r *Request) {
	digest, err := v1.NewHash(r.Reference)
	switch {
	case r.Header.Get("Authorization") != "":
		errorf(http.StatusBadRequest, "InvalidArgument", "Only one auth mechanism allowed; only the X-Amz-Algorithm query parameter, "+
			"Signature query string parameter or the Authorization header should be specified").write(w, r)
	case err != nil || r.URL.Query().Get("X-Amz-Signature") != BlobSignature:
		DenyBlobStore(w, r)
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeFile(w, r.Request, s.store.blobPath(digest))
	}
}
