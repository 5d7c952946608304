package fakeecr

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

// An AddonVersion is an entry of EKS's catalogue. It says nothing of which images exist.
type AddonVersion struct {
	Addon      string   // "kube-proxy"
	Version    string   // "v1.33.3-eksbuild.4"
	Kubernetes []string // "1.33"
	Default    bool
}

// A Cluster is an EKS cluster, which the stand-in shows in every region.
type Cluster struct {
	Name     string
	Version  string
	Endpoint string
	Addons   map[string]string // The version of each add-on that EKS manages.
}

// AddAddonVersions extends the catalogue, which is listed in the order given.
func (s *Server) AddAddonVersions(versions ...AddonVersion) {
	defer s.lock()()
	s.addonVersions = append(s.addonVersions, versions...)
}

// SetAddonPageSize caps the versions on a page of the catalogue.
func (s *Server) SetAddonPageSize(size int) {
	defer s.lock()()
	s.addonPageSize = size
}

// SetCluster adds or replaces a cluster.
func (s *Server) SetCluster(cluster Cluster) {
	defer s.lock()()
	s.clusters[cluster.Name] = cluster
}

func (s *Server) handleEKS() {
	s.HandleREST(DescribeAddonVersions, "GET /addons/supported-versions", s.describeAddonVersions)
	s.HandleREST(DescribeCluster, "GET /clusters/{name}", s.describeCluster)
	s.HandleREST(DescribeAddon, "GET /clusters/{name}/addons/{addon}", s.describeAddon)
}

func (s *Server) describeAddonVersions(r *Request) (any, *Error) {
	if refusal := r.Authorize("*"); refusal != nil {
		return nil, refusal
	}
	query := r.URL.Query()
	addon, kubernetes := query.Get("addonName"), query.Get("kubernetesVersion")
	defer s.lock()()
	versions := slices.DeleteFunc(slices.Clone(s.addonVersions), func(v AddonVersion) bool {
		return addon != "" && v.Addon != addon || kubernetes != "" && !slices.Contains(v.Kubernetes, kubernetes)
	})
	size := s.addonPageSize
	if asked, err := strconv.Atoi(query.Get("maxResults")); err == nil {
		size = min(size, asked)
	}
	versions, next := page(versions, query.Get("nextToken"), size)

	byAddon := map[string][]object{}
	for _, v := range versions {
		byAddon[v.Addon] = append(byAddon[v.Addon], v.describe(kubernetes))
	}
	addons := []object{}
	for _, name := range slices.Sorted(maps.Keys(byAddon)) {
		addons = append(addons, object{"addonName": name, "addonVersions": byAddon[name]})
	}
	return object{"addons": addons, "nextToken": next}, nil
}

func (v AddonVersion) describe(onlyFor string) object {
	var compatibilities []object
	for _, kubernetes := range v.Kubernetes {
		if onlyFor == "" || kubernetes == onlyFor {
			compatibilities = append(compatibilities, object{"clusterVersion": kubernetes, "platformVersions": []string{"*"}, "defaultVersion": v.Default})
		}
	}
	return object{"addonVersion": v.Version, "architecture": []string{"amd64", "arm64"}, "compatibilities": compatibilities}
}

func (s *Server) openCluster(r *Request) (cluster Cluster, arn string, refusal *Error) {
	name := r.PathValue("name")
	arn = fmt.Sprintf("arn:%s:eks:%s:%s:cluster/%s", partition(r.Region), r.Region, r.Caller.Account, name)
	if refusal := r.Authorize(arn); refusal != nil {
		return Cluster{}, "", refusal
	}
	defer s.lock()()
	cluster, ok := s.clusters[name]
	if !ok {
		return Cluster{}, "", errorf(http.StatusNotFound, "ResourceNotFoundException", "No cluster found for name: %s.", name)
	}
	return cluster, arn, nil
}

func (s *Server) describeCluster(r *Request) (any, *Error) {
	cluster, arn, refusal := s.openCluster(r)
	if refusal != nil {
		return nil, refusal
	}
	return object{"cluster": object{"name": cluster.Name, "arn": arn, "version": cluster.Version, "endpoint": cluster.Endpoint, "status": "ACTIVE"}}, nil
}

func (s *Server) describeAddon(r *Request) (any, *Error) {
	cluster, _, refusal := s.openCluster(r)
	if refusal != nil {
		return nil, refusal
	}
	addon := r.PathValue("addon")
	version, ok := cluster.Addons[addon]
	if !ok {
		return nil, errorf(http.StatusNotFound, "ResourceNotFoundException", "No addon: %s found in cluster: %s", addon, cluster.Name)
	}
	return object{"addon": object{"addonName": addon, "clusterName": cluster.Name, "addonVersion": version, "status": "ACTIVE"}}, nil
}
