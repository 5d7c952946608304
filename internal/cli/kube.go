package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as kubectl links it
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/surepull/surepull/internal/cluster"
)

func init() {
	// client-go logs, in a format of its own, errors that it also returns.
	klog.SetLogger(logr.Discard())
}

// kubeFlags are kubectl's flags for choosing a cluster, an identity and a namespace.
type kubeFlags struct {
	kubeconfig    string
	context       string
	namespace     string
	allNamespaces bool
	as            string
	asGroups      []string
	timeout       time.Duration
}

// register adds --kubeconfig, --context and the flags that go with them.
func (k *kubeFlags) register(cmd *cobra.Command) {
	k.registerAccess(cmd)
	cmd.Flags().StringVar(&k.context, "context", "", "kubeconfig `CONTEXT` to use")
	_ = cmd.RegisterFlagCompletionFunc("context", k.completeContext) // fails only for a flag that does not exist
}

// registerAccess is register without --context, for a command that takes several.
func (k *kubeFlags) registerAccess(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&k.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` to use (default $KUBECONFIG, then ~/.kube/config)")
	flags.StringVar(&k.as, "as", "", "`USER` to impersonate in the cluster")
	flags.StringArrayVar(&k.asGroups, "as-group", nil, "`GROUP` to impersonate in the cluster (repeatable)")
	flags.DurationVar(&k.timeout, "request-timeout", cluster.DefaultTimeout, "longest wait for one reply from the cluster")
}

// registerNamespace adds -n and -A.
func (k *kubeFlags) registerNamespace(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&k.namespace, "namespace", "n", "", "`NAMESPACE` to read (default: the context's)")
	cmd.Flags().BoolVarP(&k.allNamespaces, "all-namespaces", "A", false, "read every namespace")
}

func (k *kubeFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = k.kubeconfig, nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: k.context}
	overrides.Context.Namespace = k.namespace
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// restConfig returns the way to the chosen cluster, and the namespace that kubectl would use there.
func (k *kubeFlags) restConfig() (*rest.Config, string, error) {
	loader := k.loader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no cluster is configured: set KUBECONFIG, or give --kubeconfig or --context")
	}
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.UserAgent, config.Timeout = "surepull/"+buildVersion(), k.timeout
	if k.as != "" || len(k.asGroups) > 0 {
		config.Impersonate = rest.ImpersonationConfig{UserName: k.as, Groups: k.asGroups}
	}
	return config, namespace, nil
}

// connect returns a reader of the chosen namespace, or with -A of them all.
func (k *kubeFlags) connect() (*cluster.Client, error) {
	config, namespace, err := k.restConfig()
	if err != nil {
		return nil, err
	}
	if k.allNamespaces {
		namespace = ""
	}
	return cluster.New(config, namespace)
}

// contexts returns the names in the kubeconfig; none if it cannot be read.
func (k *kubeFlags) contexts() []string {
	config, _ := k.loader().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts))
}

func (k *kubeFlags) completeContext(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return k.contexts(), cobra.ShellCompDirectiveNoFileComp
}

// namesContext reports whether word, which may look like an image, is meant as a cluster's name.
func (k *kubeFlags) namesContext(word string) bool {
	return strings.HasPrefix(word, "arn:") || slices.Contains(k.contexts(), word)
}

// clusterFlag adds the switch --cluster. In kubectl that flag takes a name, so users will give it one.
func clusterFlag(cmd *cobra.Command, target *bool, usage string) {
	cmd.Flags().VarPF((*clusterSwitch)(target), "cluster", "", usage).NoOptDefVal = "true"
}

type clusterSwitch bool

func (s *clusterSwitch) String() string { return strconv.FormatBool(bool(*s)) }

func (*clusterSwitch) Type() string { return "bool" }

func (*clusterSwitch) IsBoolFlag() bool { return true }

func (s *clusterSwitch) Set(value string) error {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return strayWordError(value)
	}
	*s = clusterSwitch(on)
	return nil
}

// strayWordError is the answer to "--cluster NAME".
func strayWordError(word string) error {
	return fmt.Errorf("--cluster is a switch and takes no name; to choose a cluster, use: --cluster --context %s", word)
}

// requireCluster refuses flags that would be silently ignored without --cluster.
func (k *kubeFlags) requireCluster(on bool) error {
	switch {
	case !on && k.context != "":
		return errors.New("--context chooses what --cluster reads: add --cluster")
	case !on && k.allNamespaces:
		return errors.New("--all-namespaces chooses what --cluster reads: add --cluster")
	default:
		return nil
	}
}
