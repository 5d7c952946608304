package namespace

import (
	"context"
	"fmt"
	"os/exec"
	"syscall"
)

// Isolate makes cmd start as root and PID 1 of new user, network, mount, PID,
// UTS, IPC and cgroup namespaces. It has no route out, and whatever it starts
// ends when it does.
func Isolate(cmd *exec.Cmd) {
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: HostID, Size: 65536}}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
			syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWCGROUP,
		UidMappings:                ids,
		GidMappings:                ids,
		GidMappingsEnableSetgroups: true,
		Credential:                 &syscall.Credential{Uid: 0, Gid: 0},
	}
}

// Available says why a lab cannot run on this machine, if so.
func Available(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, "true")
	cmd.Dir = "/"
	Isolate(cmd)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("no right to make namespaces with ids mapped to %d and up, which takes root: %w", HostID, err)
	}
	if _, err := exec.LookPath("ip"); err != nil {
		return fmt.Errorf("the lab's network needs iproute2: %w", err)
	}
	return nil
}
