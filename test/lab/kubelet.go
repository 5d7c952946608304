package lab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/surepull/surepull/test/lab/programs"
)

const kubeletURL = "http://127.0.0.1:10255"

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://` + ContainerdSocket + `
staticPodPath: ` + StaticPodDir + `
readOnlyPort: 10255
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# What a user namespace needs.
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
# The defaults, but quicker.
evictionHard: {imagefs.available: 15%}
evictionPressureTransitionPeriod: 1s
imageMinimumGCAge: 1s
nodeStatusUpdateFrequency: 1s
fileCheckFrequency: 1s
registryPullQPS: 0
configMapAndSecretChangeDetectionStrategy: Get
`

const kubeadmDropIn = `[Service]
Environment="KUBELET_CONFIG_ARGS=--config=` + KubeletConfig + `"
EnvironmentFile=-` + KubeletFlags + `
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=` + binDir + `/kubelet $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`

const providerEntry = `name: ecr-credential-provider
apiVersion: credentialprovider.kubelet.k8s.io/v1
defaultCacheDuration: 12h
matchImages:
- "*.dkr.ecr.*.amazonaws.com"
- "*.dkr.ecr.*.amazonaws.com.cn"
- "*.dkr.ecr-fips.*.amazonaws.com"
- "*.dkr-ecr.*.on.aws"
`

func (n *Node) configureKubelet(tb testing.TB, options NodeOptions) {
	tb.Helper()
	l := n.lab
	l.Install(tb, programs.Kubelet(options.Kubelet).Path("kubelet"), binDir+"/kubelet")
	check(tb, errors.Join(os.MkdirAll(StaticPodDir, 0o755), os.RemoveAll(ProviderDir)))

	var pressure string
	if options.DiskPressure {
		pressure = "evictionHard: {imagefs.available: 99.9999%}"
	}
	l.writeYAML(tb, KubeletConfig, overlay(tb, yaml.Unmarshal, kubeletConfig, pressure, options.KubeletYAML))

	args := []string{"--node-ip=" + NodeIP, "--v=2"}
	if options.Cluster != nil {
		args = append(args, "--kubeconfig="+kubeletKubeconfig)
	}
	if !options.NoProvider {
		n.configureProvider(tb, options)
		args = append(args, "--image-credential-provider-config="+ProviderConfigPath, "--image-credential-provider-bin-dir="+ProviderDir)
	}
	l.WriteFile(tb, KubeletFlags, fmt.Sprintf("KUBELET_KUBEADM_ARGS=%q\n", strings.Join(append(args, options.KubeletArgs...), " ")))
	l.WriteFile(tb, UnitDir+"/kubelet.service", serviceUnit("kubelet", append(n.Role.Keys(), options.KubeletEnv...)))
	l.WriteFile(tb, UnitDir+"/kubelet.service.d/10-kubeadm.conf", kubeadmDropIn)
}

func (n *Node) configureProvider(tb testing.TB, options NodeOptions) {
	tb.Helper()
	n.lab.Install(tb, cmp.Or(options.ProviderBinary, programs.ECRProvider.Path("ecr-credential-provider")), ProviderPath)
	entry := overlay(tb, yaml.Unmarshal, providerEntry, options.ProviderYAML)
	if options.ProviderArgs != nil {
		entry["args"] = options.ProviderArgs
	}
	n.lab.writeYAML(tb, ProviderConfigPath, table{"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": []table{entry}})
}

func (l *Lab) writeYAML(tb testing.TB, path string, document table) {
	tb.Helper()
	content, err := yaml.Marshal(document)
	check(tb, err)
	l.WriteFile(tb, path, string(content))
}
