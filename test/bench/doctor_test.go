//go:build bench

package bench_test

import (
	"slices"
	"testing"
	"time"

	"github.com/surepull/surepull/test/lab"
	"github.com/surepull/surepull/test/lab/fakeecr"
	"github.com/surepull/surepull/test/lab/testimage"
)

const doctorImage = fakeecr.Registry + "/web:1"

// doctorNode is laid out like an EKS node: a private sandbox image, and a pod from a second ECR registry.
func doctorNode(b *testing.B, l *lab.Lab) *lab.Node {
	const pause = fakeecr.EKSRegistry + "/eks/pause:3.5"
	l.ECR.Push(pause, testimage.Pause())
	l.ECR.Push(doctorImage, testimage.Index("web", testimage.Native, testimage.Foreign))
	node := l.NewNode(b, lab.NodeOptions{SandboxImage: pause})
	node.StartContainerd(b)
	if err := node.Pull(b, pause); err != nil {
		b.Fatal(err)
	}
	node.StartKubelet(b)
	node.StartPod(b, lab.Pod("web", doctorImage))
	node.WaitRunning(b, "web")
	return node
}

// BenchmarkDoctorHealthy audits a healthy node 11 times, with 30 ms added to every reply from ECR.
// The peer is what an engineer would try first: `crictl pull` of one image whose layers are already there.
func BenchmarkDoctorHealthy(b *testing.B) {
	lab.Run(b, func(l *lab.Lab) {
		node := doctorNode(b, l)
		l.ECR.SetLatency(30 * time.Millisecond)
		var own, peer []time.Duration
		for range 11 {
			own = append(own, l.Surepull(b, "doctor", "--fail-on", "warning").MustSucceed(b).Took)
			peer = append(peer, l.Exec(b, l.Command("crictl", "pull", "--creds", "AWS:"+node.Role.Password(fakeecr.Region), doctorImage)).MustSucceed(b).Took)
		}
		slices.Sort(own)
		slices.Sort(peer)
		b.ReportMetric(own[5].Seconds(), "p50-s")
		b.ReportMetric(own[10].Seconds(), "max-s")
		b.ReportMetric(peer[5].Seconds(), "crictl-p50-s")
	})
}

// BenchmarkDoctorBlackHole audits the same node with all or part of its network dropping packets.
func BenchmarkDoctorBlackHole(b *testing.B) {
	lab.Run(b, func(l *lab.Lab) {
		doctorNode(b, l)
		for _, outage := range []struct {
			unit, host string
			address    lab.Address
		}{
			{"all-s", "*", lab.BlackHole},
			{"dns-s", "*", lab.NoAnswer},
			{"ecr-api-s", "api.ecr." + fakeecr.Region + ".amazonaws.com", lab.BlackHole},
			{"s3-s", fakeecr.BlobHostIn(fakeecr.Region), lab.BlackHole},
		} {
			undo := l.Resolve(outage.host, outage.address)
			b.ReportMetric(l.Surepull(b, "doctor").MustExit(b, 1).Took.Seconds(), outage.unit)
			undo()
		}
	})
}
