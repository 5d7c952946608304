package keep

import (
	"strings"
	"testing"

	"github.com/surepull/surepull/internal/imageref"
	"github.com/surepull/surepull/internal/node"
)

func TestWarnsOfANameThatTheRuntimeCannotFind(t *testing.T) {
	for _, test := range []struct {
		release, image string
		warns          bool
	}{
		{"2.3.0", "localhost/kubernetes/pause", true},
		{"2.3.3", "registry.example/pause:3.10@sha256:" + strings.Repeat("a", 64), true},
		{"2.3.3", "registry.example/pause:3.10", false},
		{"2.3.4", "localhost/kubernetes/pause", false},
		{"2.2.1", "localhost/kubernetes/pause", false},
	} {
		var log strings.Builder
		s := &session{Keeper: &Keeper{Options: Options{Log: NewLogger(&log, false)}}}
		s.release, _ = node.ParseVersion(test.release)
		s.newHolder(want{imageref.MustParse(test.image), Sandbox})
		if strings.Contains(log.String(), "respell it") != test.warns {
			t.Errorf("%s on %s: logged %q", test.image, test.release, &log)
		}
	}
}
