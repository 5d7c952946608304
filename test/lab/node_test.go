//go:build lab

package lab_test

import (
	"strings"
	"testing"

	"github.com/surepull/surepull/test/lab"
	"github.com/surepull/surepull/test/lab/fakeecr"
	"github.com/surepull/surepull/test/lab/testimage"
)

func TestLabNodeRunsPodsFromECR(t *testing.T) {
	for _, runtime := range lab.Runtimes {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			lab.Run(t, func(l *lab.Lab) {
				const web, crasher = fakeecr.Registry + "/web:1", fakeecr.Registry + "/crasher:1"
				l.ECR.Push(web, testimage.Index("web", testimage.Native, testimage.Foreign))
				l.ECR.Push(crasher, testimage.Crasher("crasher"))
				node := l.NewNode(t, lab.NodeOptions{Containerd: runtime})

				node.StartContainerd(t)
				if err := node.TryImage(t, web); err != nil {
					t.Fatalf("a sound image does not run: %v", err)
				}
				if err := node.TryImage(t, crasher); err == nil {
					t.Error("a crashing image passes for running")
				}
				node.RemoveImage(t, web)

				node.StartKubelet(t)
				node.StartPod(t, lab.Pod("web", web))
				node.StartPod(t, lab.Pod("typo", fakeecr.Registry+"/web:2"))
				node.WaitRunning(t, "web")
				if failure := node.WaitFailure(t, "typo"); !strings.Contains(failure, "not found") {
					t.Errorf("a missing tag fails with: %s", failure)
				}
				if l.ECR.Count(fakeecr.Ops(fakeecr.GetAuthorizationToken)) == 0 {
					t.Error("the kubelet's provider asked for no token")
				}
			})
		})
	}
}
