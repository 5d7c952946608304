package classify

import (
	"testing"

	"github.com/surepull/surepull/internal/finding"
)

func TestReasonIsUnexplainedWithoutOne(t *testing.T) {
	if got := Reason("exit status 1").Cause; got != finding.Unexplained {
		t.Errorf("cause = %s", got)
	}
}
