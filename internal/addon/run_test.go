package addon

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/surepull/surepull/internal/cluster"
)

// plannedDNS returns a cluster whose CoreDNS is always ready, and a plan to change its role and image.
func plannedDNS() (*fake.Clientset, *Cluster, *Plan) {
	kube := fake.NewClientset(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "dns"}}, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "coredns", Namespace: Namespace},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"k8s-app": "kube-dns"}},
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "coredns", Image: "dns:old"}}}},
		},
		Status: appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1},
	})
	c := &Cluster{Client: &cluster.Client{Kube: kube}, Flags: []string{"--context", "live"}}
	p := c.newPlan(CoreDNS, Upgrade)
	p.Changes = []Change{
		{Object{kindClusterRole, "dns"}, fieldRule, "endpointslices", nil, endpointSlicesRule.Verbs},
		{CoreDNS.workload, fieldImage, "coredns", []string{"dns:old"}, []string{"dns:new"}},
	}
	p.state = state{From: "dns:old", To: "dns:new", Changes: p.Changes}
	return kube, c, p
}

var quietly = RunOptions{Timeout: time.Minute, Say: func(string) {}}

func TestAHalfMadeUpgradeIsUndoneOrLeftToFinish(t *testing.T) {
	for _, test := range []struct {
		noWayBack bool
		phase     phase
		role      standing
		reason    string
	}{
		{false, phaseRolledBack, pending, "connection reset"},
		{true, phaseUpgrading, made, "run this again to finish the upgrade, or undo it with: surepull addon rollback coredns --context live"},
	} {
		synctest.Test(t, func(t *testing.T) {
			kube, c, p := plannedDNS()
			kube.PrependReactor("patch", "deployments", func(k8stesting.Action) (bool, runtime.Object, error) {
				return true, nil, errors.New("connection reset")
			})
			p.state.NoWayBack = test.noWayBack
			c.Run(t.Context(), p, quietly)
			saved, _, _ := c.loadState(t.Context(), CoreDNS)
			standings, err := c.standings(t.Context(), p.Changes)
			if err != nil || saved.Phase != test.phase || standings[0] != test.role || !strings.Contains(p.Reason, test.reason) {
				t.Errorf("%+v: got %s, %v, %v because %s", test, saved.Phase, standings, err, p.Reason)
			}
		})
	}
}

func TestARollbackKeepsTheRoleUntilThePodsAreBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kube, c, p := plannedDNS()
		c.Run(t.Context(), p, quietly)
		back := c.newPlan(CoreDNS, Rollback)
		back.state, back.savedState, _ = c.loadState(t.Context(), CoreDNS)
		kube.ClearActions()
		c.Run(t.Context(), back, quietly)

		var touched []string
		for _, action := range kube.Actions() {
			if action.GetVerb() == "patch" || action.GetVerb() == "list" {
				touched = append(touched, action.GetResource().Resource)
			}
		}
		steps := strings.Join(touched, " ")
		if back.Outcome != RolledBack || !strings.HasPrefix(steps, "deployments pods") || !strings.HasSuffix(steps, "pods clusterroles") {
			t.Errorf("%s (%s) by way of %s", back.Outcome, back.Reason, steps)
		}
	})
}
