package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/surepull/surepull/internal/aws"
	"github.com/surepull/surepull/internal/caller"
	"github.com/surepull/surepull/internal/check"
	"github.com/surepull/surepull/internal/explain"
	"github.com/surepull/surepull/internal/registry"
	"github.com/surepull/surepull/internal/report"
)

type explainClusterFlags struct {
	cluster, noProbe bool
	kube             kubeFlags
	registry         registryFlags
}

func (f *explainClusterFlags) register(cmd *cobra.Command) {
	clusterFlag(cmd, &f.cluster, "read the pods, events and nodes of the cluster that kubectl would use")
	cmd.Flags().BoolVar(&f.noProbe, "no-probe", false, "with --cluster, contact no registry and read no secret")
	f.kube.register(cmd)
	f.kube.registerNamespace(cmd)
	f.registry.add(cmd)
}

// explain returns what the cluster shows, and a line that says how much of it was read.
func (f *explainClusterFlags) explain(ctx context.Context, args []string) (result explain.ClusterResult, closing string, err error) {
	if len(args) > 0 {
		if _, err := os.Stat(args[0]); err == nil || args[0] == "-" {
			return result, "", errors.New("give either files or --cluster, not both")
		}
		return result, "", strayWordError(args[0])
	}
	options, err := f.registry.options()
	if err != nil {
		return result, "", err
	}
	client, err := f.kube.connect()
	if err != nil {
		return result, "", err
	}
	var checker *check.Checker
	if !f.noProbe {
		// An explanation is wanted now, so a registry that throttles is not waited for.
		options.Patience = options.Timeout
		checker = &check.Checker{Registry: registry.New(options), Caller: caller.New(aws.New(aws.Options{Timeout: options.Timeout}))}
		defer checker.Registry.Close()
	}
	if result, err = explain.Cluster(ctx, client, checker); err != nil {
		return result, "", err
	}
	return result, clusterSummary(result, client.Namespace), nil
}

func clusterSummary(result explain.ClusterResult, namespace string) string {
	found := "No failed pull"
	if n := len(result.Findings); n > 0 {
		found = report.Count(n, "finding")
	}
	summary := fmt.Sprintf("%s in %s, %s and %s.", found,
		report.Count(result.Pods, "pod"), report.Count(result.Events, "event"), report.Count(result.Nodes, "node"))
	if result.Incomplete {
		summary += " Part of the cluster could not be read, so there may be more."
	}
	if namespace != "" {
		summary += fmt.Sprintf(" Only namespace %s was read; -A reads them all.", namespace)
	}
	return summary
}
