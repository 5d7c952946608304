//go:build lab

package lab_test

import (
	"strings"
	"testing"

	"github.com/surepull/surepull/test/lab"
	"github.com/surepull/surepull/test/lab/fakeecr"
	"github.com/surepull/surepull/test/lab/testimage"
)

func TestLabClusterRollsOutAndEnforcesRBAC(t *testing.T) {
	t.Parallel()
	lab.Run(t, func(l *lab.Lab) {
		l.ECR.Push(fakeecr.Registry+"/web:1", testimage.Sleeper("web"))
		cluster := l.StartCluster(t, lab.ClusterOptions{})
		l.StartNode(t, lab.NodeOptions{Cluster: cluster})

		cluster.Kubectl(t, "create", "deployment", "web", "--image", fakeecr.Registry+"/web:1")
		cluster.Kubectl(t, "rollout", "status", "deployment/web")

		unprivileged := cluster.KubeconfigFor(t, "default", "default")
		result := l.Exec(t, l.Command("kubectl", "--kubeconfig", unprivileged, "get", "pods"))
		if !strings.Contains(result.Stderr, "forbidden") {
			t.Errorf("a service account with no role may list pods: %s", result)
		}
	})
}
