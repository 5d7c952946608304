package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/surepull/surepull/test/lab/programs"
	"github.com/surepull/surepull/test/lab/testimage"
)

// A lab may not touch cgroups, AppArmor or OOM scores, and cannot count on overlayfs.
const (
	containerdVersion2 = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
disable_hugetlb_controller = true
containerd = { snapshotter = "native", discard_unpacked_layers = %t }
registry.config_path = %q
`
	containerdVersion3 = `version = 3
[plugins."io.containerd.cri.v1.images"]
snapshotter = "native"
pinned_images.sandbox = %q
discard_unpacked_layers = %t
registry.config_path = %q
[plugins."io.containerd.cri.v1.runtime"]
disable_apparmor = true
restrict_oom_score_adj = true
disable_hugetlb_controller = true
[[plugins."io.containerd.transfer.v1.local".unpack_config]]
platform = "` + testimage.Native + `"
snapshotter = "native"
`
)

// runcWrapper hides a container's cgroup settings from runc by renaming them,
// because containerd 2.x has no disable_cgroup.
const runcWrapper = `#!/bin/sh
for argument; do
	[ "$previous" = --bundle ] &&
		sed -i 's/"cgroupsPath":/"noCgroupsPath":/; s/"resources":/"noResources":/' "$argument/config.json"
	previous=$argument
done
exec %s "$@"
`

const podNetwork = `{"cniVersion": "0.4.0", "name": "lab", "plugins": [
	{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/16"}}
]}`

func (n *Node) configureContainerd(tb testing.TB, options NodeOptions) {
	tb.Helper()
	l := n.lab
	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "ctr"} {
		l.Install(tb, programs.Containerd(options.Containerd).Path(name), filepath.Join(binDir, name))
	}
	for _, name := range []string{"loopback", "ptp", "host-local"} {
		l.Install(tb, programs.CNI.Path(name), "/opt/cni/bin/"+name)
	}
	l.WriteFile(tb, binDir+"/runc", fmt.Sprintf(runcWrapper, programs.Runc.Path("runc")))
	l.WriteFile(tb, "/etc/cni/net.d/10-lab.conflist", podNetwork)

	template := containerdVersion2
	if strings.HasPrefix(options.Containerd, "2.") {
		template = containerdVersion3
	}
	config, err := toml.Marshal(overlay(tb, toml.Unmarshal, fmt.Sprintf(template, options.SandboxImage, options.DiscardLayers, HostsDir), options.ContainerdTOML))
	check(tb, err)
	l.WriteFile(tb, ContainerdConfig, string(config))
	check(tb, errors.Join(os.RemoveAll(HostsDir), os.Mkdir(HostsDir, 0o755)))
	for host, content := range options.Hosts {
		l.WriteFile(tb, filepath.Join(HostsDir, host, "hosts.toml"), content)
	}
	l.WriteFile(tb, UnitDir+"/containerd.service", serviceUnit("containerd", options.ContainerdEnv))
}

func serviceUnit(program string, env []string) string {
	var unit strings.Builder
	fmt.Fprintf(&unit, "[Unit]\nDescription=%s\n\n[Service]\n", program)
	for _, setting := range env {
		fmt.Fprintf(&unit, "Environment=%q\n", setting)
	}
	fmt.Fprintf(&unit, "ExecStart=%s/%s\nRestart=always\n\n[Install]\nWantedBy=multi-user.target\n", binDir, program)
	return unit.String()
}

// A table is a TOML or YAML document of no fixed shape.
type table = map[string]any

// overlay decodes the documents and merges each into the one before.
func overlay(tb testing.TB, unmarshal func([]byte, any) error, documents ...string) table {
	tb.Helper()
	merged := table{}
	for _, document := range documents {
		var layer table
		check(tb, unmarshal([]byte(document), &layer))
		merge(merged, layer)
	}
	return merged
}

func merge(base, layer table) {
	for key, value := range layer {
		below, wasTable := base[key].(table)
		if above, isTable := value.(table); wasTable && isTable {
			merge(below, above)
		} else {
			base[key] = value
		}
	}
}
