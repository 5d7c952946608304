package node

import (
	"path"
	"slices"
)

// Enabled reports whether systemd starts a service at boot, by itself or along with another unit.
func (r Root) Enabled(service string) bool {
	for _, dir := range unitDirs {
		for _, kind := range []string{"*.wants", "*.requires"} {
			if links, _ := r.glob(path.Join(dir, kind, service)); len(links) > 0 {
				return true
			}
		}
	}
	return false
}

// isKept reports whether `surepull keep` watches the node: now if it is live, and otherwise from its next boot.
func isKept(root Root, processes []process) bool {
	if !root.live {
		return root.Enabled("surepull-keep.service")
	}
	return slices.ContainsFunc(named(processes, "surepull"), func(p process) bool {
		return slices.Contains(p.args, "keep") && !slices.Contains(p.args, "--once")
	})
}
