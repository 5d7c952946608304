//go:build lab

package lab_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/surepull/surepull/test/lab"
	"github.com/surepull/surepull/test/lab/fakeecr"
	"github.com/surepull/surepull/test/lab/testimage"
)

const installedBinary = "/usr/local/bin/surepull"

// From 1.27 the kubelet knows nothing of ECR, and a custom image may bring no provider.
func TestInstallGivesAKubeletItsProvider(t *testing.T) {
	for name, c := range map[string]struct{ kubelet, dropIn string }{
		"by its variable":  {kubelet: lab.KubeletOld},
		"by its ExecStart": {lab.KubeletNew, "[Service]\nEnvironment=KUBELET_EXTRA_ARGS=--max-pods=17\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lab.Run(t, func(l *lab.Lab) {
				const web = fakeecr.Registry + "/web:1"
				l.ECR.Push(web, testimage.Sleeper("web"))
				l.WriteFile(t, lab.UnitDir+"/kubelet.service.d/20-extra.conf", c.dropIn)
				node := l.StartNode(t, lab.NodeOptions{Kubelet: c.kubelet, NoProvider: true})
				node.StartPod(t, lab.Pod("web", web))
				if failure := node.WaitFailure(t, "web"); !strings.Contains(failure, "no basic auth credentials") {
					t.Fatalf("without a provider the pod fails with: %s", failure)
				}
				before := installSnapshot(t, l)

				if result := l.Surepull(t, "install", "--credential-provider").MustSucceed(t); !strings.Contains(result.Stdout, "does not use the provider yet") {
					t.Errorf("no word of a restart in %s", result)
				}
				node.RestartKubelet(t)
				node.WaitRunning(t, "web")

				if result := l.Surepull(t, "uninstall").MustSucceed(t); !strings.Contains(result.Stdout, "the running kubelet needs it") {
					t.Errorf("no word of the kubelet's need in %s", result)
				}
				l.Must(t, installedBinary, "version")
				node.RestartKubelet(t)
				l.Surepull(t, "uninstall").MustSucceed(t)
				if after := installSnapshot(t, l); after != before {
					t.Errorf("before install:\n%s\nafter uninstall:\n%s", before, after)
				}
			})
		})
	}
}

// installSnapshot lists the paths that install could touch, with the checksum of each in /etc.
func installSnapshot(t *testing.T, l *lab.Lab) string {
	t.Helper()
	return l.Must(t, "sh", "-c", `(find /etc /usr/local -printf '%p %m %l\n'; find /etc -type f -exec sha256sum {} +; ls /var/lib | grep surepull) | sort`)
}

// The lab has no running systemd. The unit's command is run here with the capabilities, and on the
// read-only file system, that the unit asks for.
func TestInstallWritesAServiceThatWorks(t *testing.T) {
	lab.Run(t, func(l *lab.Lab) {
		for _, tool := range []string{"systemd-analyze", "setpriv", "unshare"} {
			if _, err := exec.LookPath(tool); err != nil {
				t.Skip(err)
			}
		}
		const pause = fakeecr.Registry + "/pause:3.10"
		l.ECR.Push(pause, testimage.Pause())
		node := l.StartNode(t, lab.NodeOptions{SandboxImage: pause})

		if result := l.Exec(t, lab.AsUser(l.Command(lab.SurepullPath, "install"), 1000)).MustExit(t, 1); !strings.Contains(result.Stderr, "run as root") {
			t.Errorf("no word of root in %s", result)
		}
		l.Must(t, "sh", "-c", "mount --bind /usr/local/bin /usr/local/bin && mount -o remount,bind,ro /usr/local/bin")
		for _, dryRun := range []string{"--dry-run=true", "--dry-run=false"} {
			if result := l.Surepull(t, "install", dryRun).MustExit(t, 1); !strings.Contains(result.Stderr, "read-only file system") {
				t.Errorf("no word of the file system in %s", result)
			}
		}
		l.Must(t, "mount", "-o", "remount,bind,rw", "/usr/local/bin")

		l.WriteFile(t, "/run/systemd/system/.keep", "")
		l.WriteFile(t, "/usr/local/sbin/systemctl", "#!/bin/sh\necho \"$@\" >>/tmp/systemctl\n")
		l.Surepull(t, "install").MustSucceed(t)
		if got := l.ReadFile(t, "/tmp/systemctl"); got != "daemon-reload\nrestart surepull-keep.service\n" {
			t.Errorf("systemctl was told:\n%s", got)
		}
		if got := l.Must(t, "/usr/bin/systemctl", "--root=/", "is-enabled", "surepull-keep"); got != "enabled\n" {
			t.Errorf("the unit is %s", got)
		}
		verified := l.Exec(t, l.Command("systemd-analyze", "verify", lab.UnitDir+"/surepull-keep.service", lab.UnitDir+"/kubelet.service")).MustSucceed(t)
		if strings.Contains(verified.Stderr, "surepull") {
			t.Error(verified)
		}

		_, rest, _ := strings.Cut(l.ReadFile(t, lab.UnitDir+"/surepull-keep.service"), "\nCapabilityBoundingSet=")
		capabilities, _, _ := strings.Cut(rest, "\n")
		bounds := "-all" + strings.ReplaceAll(" "+strings.ToLower(capabilities), " cap_", ",+")
		confine := `mkdir -p /var/lib/surepull && mount --bind /var/lib/surepull /var/lib/surepull &&
			for dir in / /run /var/lib; do mount -o remount,bind,ro $dir || exit; done &&
			exec setpriv --no-new-privs --bounding-set ` + bounds + ` "$@"`
		service := l.UnitCommand(t, "surepull-keep").Args
		l.Start(t, "keep", l.Command("unshare", append([]string{"--mount", "sh", "-c", confine, "sh"}, service...)...))
		lab.Eventually(t, "the service to get and save the sandbox image", func() bool {
			saved, _ := filepath.Glob("/var/lib/surepull/images/*.tar")
			return node.Image(t, pause).GetPinned() && len(saved) > 0
		})
		if err := node.TrySandbox(t); err != nil {
			t.Error(err)
		}
	})
}
