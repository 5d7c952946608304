package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/surepull/surepull/test/lab/namespace"
	"github.com/surepull/surepull/test/lab/programs"
)

// borrowed is what a lab sees of its host, besides the programs' cache.
var borrowed = []string{
	"/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share",
	"/etc/alternatives", "/dev", "/sys",
}

// enter gives the lab a root file system of its own, in memory.
func enter(dir string) error {
	if ids, _ := os.ReadFile("/proc/self/uid_map"); !strings.Contains(string(ids), fmt.Sprintf(" %d ", namespace.HostID)) {
		return fmt.Errorf("%s is set, but this is no lab", dirVariable)
	}
	work, err := os.Getwd()
	if err != nil {
		return err
	}
	root := filepath.Join(dir, "root")
	if err := errors.Join(mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""), mount("tmpfs", root, "tmpfs", 0, "mode=755")); err != nil {
		return err
	}
	if err := populate(root, dir); err != nil {
		return err
	}
	// Pivoting onto the same directory stacks the old root on the new, to be detached.
	if err := errors.Join(os.Chdir(root), syscall.PivotRoot(".", ".")); err != nil {
		return fmt.Errorf("change root: %w", err)
	}
	return errors.Join(
		syscall.Unmount(".", syscall.MNT_DETACH),
		mount("", "/", "", syscall.MS_REC|syscall.MS_SHARED, ""),
		os.Chdir(work),
		syscall.Sethostname([]byte(NodeName)))
}

func populate(root, dir string) error {
	var errs []error
	for _, path := range borrowed {
		if _, err := os.Stat(path); err == nil {
			errs = append(errs, mount(path, root+path, "", syscall.MS_BIND|syscall.MS_REC, ""))
		}
	}
	return errors.Join(append(errs,
		mount(filepath.Join(dir, "log"), root+logDir, "", syscall.MS_BIND, ""),
		mount("proc", root+"/proc", "proc", 0, ""),
		mount("tmpfs", root+"/tmp", "tmpfs", 0, "mode=1777"),
		mount("tmpfs", root+"/dev/shm", "tmpfs", 0, "mode=1777"),
		mount("devpts", root+"/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666"),
		mount("tmpfs", root+"/run", "tmpfs", 0, "mode=755"),
		mount("tmpfs", root+"/var/lib", "tmpfs", 0, "mode=755"),
		// At the same path, because conda writes that into its programs.
		mount(programs.CacheDir(), root+programs.CacheDir(), "", syscall.MS_BIND, ""),
		os.Symlink("/run", root+"/var/run"),
		os.Mkdir(root+"/root", 0o700))...)
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := syscall.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

func mountDisk(path string, size int64) error {
	return mount("tmpfs", path, "tmpfs", 0, fmt.Sprintf("mode=755,size=%d", size))
}

// fill takes up space in a new file until the given share of its file system is used.
func fill(file *os.File, percent int) error {
	var stat syscall.Statfs_t
	if err := syscall.Fstatfs(int(file.Fd()), &stat); err != nil {
		return err
	}
	blocks := int64(stat.Bavail) - int64(stat.Blocks)*int64(100-percent)/100
	if blocks <= 0 {
		return nil
	}
	return syscall.Fallocate(int(file.Fd()), 0, 0, blocks*stat.Bsize)
}
