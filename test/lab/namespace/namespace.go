// Package namespace starts a process in the namespaces that keep a lab apart
// from its host, and says why not where that cannot be done.
package namespace

import (
	"os"
	"syscall"
)

// HostID is the user and group id that a lab's root has on the host. It is not
// the real root, so the kernel refuses when the kubelet writes the host's
// sysctls or runc makes cgroups.
const HostID = 100000

// Required reports whether a lab that cannot run is a failure, as it is in CI,
// and not a reason to skip.
func Required() bool { return os.Getenv("SUREPULL_LAB") == "required" }

// ShareNewFiles sets the usual umask, so that a lab's ids can read what this process makes for them.
func ShareNewFiles() { syscall.Umask(0o022) }
