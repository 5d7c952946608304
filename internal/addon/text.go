package addon

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/surepull/surepull/internal/report"
)

// WriteProposal writes what the plan would change. It writes nothing for a plan that changes nothing.
func (p *Plan) WriteProposal(out *report.Printer) {
	if len(p.Changes) > 0 {
		verb := map[Action]string{Upgrade: "Upgrade", Rollback: "Roll back"}[p.Action]
		out.Line(out.Paint(report.Strong, fmt.Sprintf("%s %s in %s: %s → %s", verb, p.Addon, cmp.Or(p.Context, "this cluster"), tagOf(p.From), tagOf(p.To))))
		out.Line()
		writeDiff(out, p.Changes)
		if p.Digest != "" {
			out.Mark(report.Passed, fmt.Sprintf("%s pulls on %s: %s", tagOf(p.To), strings.Join(p.Platforms, ", "), p.Digest))
		}
		if p.WayBack {
			out.Mark(report.Passed, tagOf(p.From)+" still pulls, so there is a way back")
		}
	}
	for _, note := range p.Notes {
		out.Mark(report.Noted, note)
	}
	if len(p.Changes)+len(p.Notes) > 0 {
		out.Line()
	}
}

func writeDiff(out *report.Printer, changes []Change) {
	tones := map[byte]report.Tone{'+': report.Good, '-': report.Bad, '@': report.Faint}
	for _, change := range changes {
		out.Line("  ", out.Paint(report.Strong, change.String()))
		const fileHeaders = 2
		for _, line := range strings.Split(diff([]Change{change}), "\n")[fileHeaders:] {
			if line != "" && (line[0] != '@' || change.Field == fieldData) {
				out.Line("  ", out.Paint(tones[line[0]], strings.ReplaceAll(line, "\t", "    ")))
			}
		}
		out.Line()
	}
}

// WriteOutcome writes what came of the plan.
func (p *Plan) WriteOutcome(out *report.Printer) {
	out.Findings(p.Findings)
	switch {
	case p.Outcome == Planned:
		out.Mark(report.Noted, "This was a dry run: nothing was changed.")
	case p.Outcome == Unneeded && p.Action == Rollback:
		out.Mark(report.Passed, "The last upgrade of "+p.Addon+" has already been rolled back.")
	case p.Outcome == Unneeded && !p.newest:
		out.Mark(report.Passed, fmt.Sprintf("%s already runs %s, which pulls on %s, and its pods are ready.", p.Addon, tagOf(p.To), strings.Join(p.Platforms, ", ")))
	case p.Outcome == Unneeded:
		out.Mark(report.Passed, fmt.Sprintf("%s is up to date: %s pulls on %s, and its pods are ready.", p.Addon, p.To, strings.Join(p.Platforms, ", ")))
	case p.Outcome == Upgraded:
		out.Mark(report.Passed, fmt.Sprintf("%s runs %s. To undo this:", p.Addon, tagOf(p.To)))
		out.Line("    ", out.Paint(report.Code, p.undo))
	case p.Outcome == Refused:
		out.Mark(report.Failed, "Nothing was changed: "+p.Reason)
	case p.Outcome == Unchecked:
		out.Mark(report.Unknown, "Nothing was changed: "+p.Reason)
	case p.Reason != "":
		out.Mark(report.Failed, fmt.Sprintf("The %s did not succeed: %s", p.Action, p.Reason))
	}
	if p.Outcome == RolledBack {
		out.Mark(report.Passed, fmt.Sprintf("%s is back on %s, and its pods are ready.", p.Addon, tagOf(p.state.From)))
	}
	out.Remedies(p.Remedies)
}

type cell struct {
	tone report.Tone
	text string
}

var statusRows = []struct {
	label string
	cell  func(Status) cell
}{
	{"running", runningCell},
	{"recommended", recommendedCell},
	{"pulls", pullsCell},
	{"skew", skewCell},
	{"managed by", func(s Status) cell { return cell{report.Plain, s.ManagedBy} }},
}

// WriteText writes the clusters side by side, and then what is wrong with them.
func (r StatusReport) WriteText(out *report.Printer) {
	writeTable(out, r.table())
	notes := r.notes()
	for _, note := range notes {
		out.Mark(report.Noted, note)
	}
	for _, c := range r.Clusters {
		if c.Error != "" {
			out.Mark(report.Unknown, c.Context+": "+c.Error)
		}
		for _, s := range c.Addons {
			for _, reason := range s.Unchecked {
				out.Mark(report.Unknown, fmt.Sprintf("%s, %s: %s", c.Context, s.Name, reason))
			}
		}
	}
	if r.Incomplete() || len(notes) > 0 {
		out.Line()
	}
	out.Findings(r.Findings)
}

// notes returns, once each, what qualifies the recommendations.
func (r StatusReport) notes() []string {
	var notes []string
	for _, c := range r.Clusters {
		for _, s := range c.Addons {
			for _, note := range cmp.Or(s.Recommended, &Resolution{}).Notes {
				notes = append(notes, s.Name+": "+note)
			}
		}
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}

func (r StatusReport) table() [][]cell {
	contexts, versions := []cell{{}}, []cell{{report.Strong, "Kubernetes"}}
	var addons []Status
	for _, c := range r.Clusters {
		contexts, versions = append(contexts, cell{report.Strong, c.Context}), append(versions, cell{report.Plain, cmp.Or(c.Kubernetes, "?")})
		if c.Error == "" {
			addons = c.Addons
		}
	}
	table := [][]cell{contexts, versions}
	for i := range addons {
		row := func(label cell, of func(Status) cell) {
			cells := []cell{label}
			for _, c := range r.Clusters {
				if c.Error != "" {
					cells = append(cells, cell{})
				} else {
					cells = append(cells, of(c.Addons[i]))
				}
			}
			if slices.ContainsFunc(cells[1:], func(c cell) bool { return c.text != "" }) {
				table = append(table, cells)
			}
		}
		table = append(table, nil)
		row(cell{report.Strong, addons[i].Name}, tagCell)
		for _, line := range statusRows {
			row(cell{report.Faint, "  " + line.label}, func(s Status) cell {
				if s.Tag == "" {
					return cell{}
				}
				return line.cell(s)
			})
		}
	}
	return append(table, nil)
}

func tagCell(s Status) cell {
	switch {
	case s.Tag != "":
		return cell{report.Plain, s.Tag}
	case len(s.Unchecked) > 0:
		return cell{report.Caution, "?"}
	default:
		return cell{report.Faint, "not installed"}
	}
}

func runningCell(s Status) cell {
	c := cell{report.Plain, fmt.Sprintf("%d of %d ready", s.Ready, s.Wanted)}
	if len(s.Running) > 0 && !slices.Equal(s.Running, []string{s.Tag}) {
		c = cell{report.Caution, c.text + ": " + abridge(s.Running)}
	}
	if s.Ready < s.Wanted {
		c.tone = report.Caution
	}
	return c
}

func recommendedCell(s Status) cell {
	switch {
	case s.Recommended == nil:
		return cell{report.Caution, "?"}
	case s.Outdated:
		return cell{report.Caution, s.Recommended.Tag + " (newer)"}
	default:
		return cell{report.Plain, s.Recommended.Tag}
	}
}

func pullsCell(s Status) cell {
	some := func(v Verdict) bool {
		return slices.ContainsFunc(s.Images, func(i ImageStatus) bool { return i.Status == v })
	}
	switch {
	case some(DoesNotPull):
		return cell{report.Bad, "✗ no"}
	case some(NotKnown):
		return cell{report.Caution, "? not known"}
	default:
		return cell{report.Good, "✓ " + strings.Join(s.Platforms, ", ")}
	}
}

func skewCell(s Status) cell {
	switch _, known := ParseVersion(s.Tag); {
	case s.Name != KubeProxy.Name:
		return cell{}
	case !known:
		return cell{report.Caution, "? not known"}
	case len(s.Skew) > 0:
		return cell{report.Bad, "✗ not supported"}
	default:
		return cell{report.Good, "✓ supported"}
	}
}

func writeTable(out *report.Printer, table [][]cell) {
	const gap = 3
	widths := make([]int, len(table[0]))
	for _, row := range table {
		for i, c := range row {
			widths[i] = max(widths[i], ansi.StringWidth(out.Paint(c.tone, c.text)))
		}
	}
	for _, row := range table {
		var parts []string
		for i, c := range row {
			text := out.Paint(c.tone, c.text)
			parts = append(parts, text, strings.Repeat(" ", widths[i]+gap-ansi.StringWidth(text)))
		}
		out.Line(parts...)
	}
}
