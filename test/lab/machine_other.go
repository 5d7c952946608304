//go:build !linux

package lab

import (
	"errors"
	"os"
)

// Run skips before it needs any of these.

func enter(string) error            { return errors.ErrUnsupported }
func mountDisk(string, int64) error { return errors.ErrUnsupported }
func fill(*os.File, int) error      { return errors.ErrUnsupported }
