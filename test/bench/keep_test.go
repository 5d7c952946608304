//go:build bench

package bench_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/surepull/surepull/test/lab"
	"github.com/surepull/surepull/test/lab/fakeecr"
	"github.com/surepull/surepull/test/lab/testimage"
)

const keepPause = fakeecr.Registry + "/pause:3.9"

// keepNode starts a runtime whose sandbox image is private, and a keep that has saved it.
func keepNode(b *testing.B, l *lab.Lab, runtime string) (*lab.Node, *lab.Process) {
	// The lab's pause program is tiny, so it is padded to about the size of the real one.
	padding := make([]byte, 750<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(padding)
	l.ECR.Push(keepPause, testimage.WithLayers(testimage.Pause(), testimage.Layer(testimage.File{Path: "padding", Content: padding})))
	node := l.NewNode(b, lab.NodeOptions{Containerd: runtime, SandboxImage: keepPause})
	node.StartContainerd(b)
	keeper := l.Start(b, "keep", l.Command(lab.SurepullPath, "keep"))
	keeper.WaitLog(b, "saved a copy")
	return node, keeper
}

// keepTimeDeletions returns the sorted times from asking for the image's removal until CRI lists
// it again. After each, untimed, a sandbox must start.
func keepTimeDeletions(b *testing.B, node *lab.Node, count int, restore func()) []time.Duration {
	took := make([]time.Duration, count)
	for i := range took {
		start := time.Now()
		node.RemoveImage(b, keepPause)
		restore()
		for node.Image(b, keepPause) == nil {
			if time.Since(start) > lab.Patience {
				b.Fatal("the image did not come back")
			}
			time.Sleep(time.Millisecond)
		}
		took[i] = time.Since(start)
		if err := node.TrySandbox(b); err != nil {
			b.Fatalf("deletion %d: the image is listed, and no sandbox starts: %v", i+1, err)
		}
	}
	slices.Sort(took)
	return took
}

// BenchmarkKeepRestore deletes the sandbox image 100 times with the registry down. The peer
// is `ctr images import` of the same copy, started the moment that the removal returns.
func BenchmarkKeepRestore(b *testing.B) {
	for _, runtime := range lab.Runtimes {
		b.Run(runtime, func(b *testing.B) {
			lab.Run(b, func(l *lab.Lab) {
				node, keeper := keepNode(b, l, runtime)
				l.ECR.SetOutage(true)
				took := keepTimeDeletions(b, node, 100, func() {})
				keeper.Stop(b)
				copies, _ := filepath.Glob("/var/lib/surepull/images/*.tar")
				peer := keepTimeDeletions(b, node, 11, func() {
					l.Must(b, "ctr", "-n", "k8s.io", "images", "import", "--snapshotter", "native", copies[0])
				})
				for unit, d := range map[string]time.Duration{"p50-ms": took[49], "p99-ms": took[98], "max-ms": took[99], "ctr-p50-ms": peer[5]} {
					b.ReportMetric(d.Seconds()*1000, unit)
				}
			})
		})
	}
}

// BenchmarkKeepIdle watches a minute of idling, two polls, on the release whose files must be read at each.
func BenchmarkKeepIdle(b *testing.B) {
	lab.Run(b, func(l *lab.Lab) {
		const window = time.Minute
		node, keeper := keepNode(b, l, lab.Containerd2)
		time.Sleep(2 * time.Second)
		l.ECR.ResetRequests()
		own, peer := keepCPUTime(b, keeper), keepCPUTime(b, node.Containerd)
		time.Sleep(window)
		b.ReportMetric(100*float64(keepCPUTime(b, keeper)-own)/float64(window), "%core")
		b.ReportMetric(100*float64(keepCPUTime(b, node.Containerd)-peer)/float64(window), "containerd-%core")
		b.ReportMetric(keepAnonymousMB(b, l, keeper), "anon-MB")
		b.ReportMetric(keepAnonymousMB(b, l, node.Containerd), "containerd-anon-MB")
		b.ReportMetric(float64(l.ECR.Count(fakeecr.Any)), "registry-calls")
	})
}

// keepCPUTime adds up the scheduler's count for each thread, because the ticks in /proc/PID/stat are too coarse.
func keepCPUTime(b *testing.B, p *lab.Process) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID()))
	for _, thread := range threads {
		var running time.Duration
		if stat, err := os.ReadFile(thread); err == nil {
			_, _ = fmt.Sscan(string(stat), &running) // The total is checked.
		}
		total += running
	}
	if total == 0 {
		b.Fatal("the kernel keeps no scheduler statistics")
	}
	return total
}

func keepAnonymousMB(b *testing.B, l *lab.Lab, p *lab.Process) float64 {
	_, rest, _ := strings.Cut(l.ReadFile(b, fmt.Sprintf("/proc/%d/status", p.PID())), "RssAnon:")
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		b.Fatal(err)
	}
	return kibibytes * 1024 / 1e6
}
