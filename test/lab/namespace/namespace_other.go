//go:build !linux

package namespace

import (
	"context"
	"errors"
	"os/exec"
	"runtime"
)

var errNotLinux = errors.New("the lab needs Linux namespaces, and this is " + runtime.GOOS)

// Isolate makes cmd fail to start: only Linux has namespaces.
func Isolate(cmd *exec.Cmd) { cmd.Err = errNotLinux }

// Available says why a lab cannot run on this machine.
func Available(context.Context) error { return errNotLinux }
