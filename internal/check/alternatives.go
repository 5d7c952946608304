package check

import "github.com/surepull/surepull/internal/finding"

// Alternatives returns the other causes that the registry's answer fits.
func (p Problem) Alternatives() []finding.Cause { return p.alternatives }
