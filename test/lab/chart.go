package lab

import (
	"os/exec"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ChartDir is the Helm chart, as seen from a package directly under test/.
const ChartDir = "../../deploy/helm"

// A Chart is the Helm chart, installed as the release surepull in the namespace of that name.
type Chart struct {
	// Kubeconfig has the rights of the controller's service account, and no others.
	Kubeconfig string

	tb   testing.TB
	lab  *Lab
	args []string
}

// InstallChart installs the chart with helm and the given YAML values.
func (c *Cluster) InstallChart(tb testing.TB, values string) *Chart {
	tb.Helper()
	const name, valuesFile = "surepull", "/tmp/values.yaml"
	c.lab.WriteFile(tb, valuesFile, values)
	c.lab.Must(tb, "helm", "install", name, ChartDir, "--namespace", name, "--create-namespace", "--values", valuesFile)
	deployment, err := c.Client.AppsV1().Deployments(name).Get(tb.Context(), name, metav1.GetOptions{})
	check(tb, err)
	pod := deployment.Spec.Template.Spec
	return &Chart{Kubeconfig: c.KubeconfigFor(tb, name, pod.ServiceAccountName), tb: tb, lab: c.lab, args: pod.Containers[0].Args}
}

// Controller is the command that the chart's Deployment runs, under its service account, with more arguments.
func (c *Chart) Controller(args ...string) *exec.Cmd {
	return c.lab.Command("surepull", slices.Concat(c.args, []string{"--kubeconfig", c.Kubeconfig}, args)...)
}

// Start runs a replica until the end of the test that installed the chart, even if a subtest starts it.
func (c *Chart) Start(name string, cmd *exec.Cmd) *Process { return c.lab.Start(c.tb, name, cmd) }
