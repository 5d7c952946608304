package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/surepull/surepull/internal/finding"
	"github.com/surepull/surepull/internal/remedy"
	"github.com/surepull/surepull/internal/report"
)

func newCausesCommand(streams Streams) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:     "causes [ID]",
		GroupID: groupDiagnose,
		Short:   "List the causes that surepull knows, or describe one",
		Example: `  surepull causes
  surepull causes sandbox-anonymous-pull
  surepull causes -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeCauses,
		RunE: func(_ *cobra.Command, args []string) error {
			chapters := manual(func(entry finding.Entry) bool { return len(args) == 0 || string(entry.ID) == args[0] })
			switch {
			case len(chapters) == 0:
				return unknownCause(args[0])
			case output == formatJSON:
				return report.CausesJSON(streams.Out, chapters)
			case output == formatMarkdown:
				return report.CausesMarkdown(streams.Out, chapters)
			}
			p := streams.printer()
			if len(args) == 0 {
				p.CauseList(chapters)
			} else {
				p.Cause(chapters[0].Causes[0])
			}
			return p.Err()
		},
	}
	outputFlag(cmd, &output, formatMarkdown)
	return cmd
}

// manual returns the wanted part of the catalogue, with the remedies that hold when nothing else is known.
func manual(wanted func(finding.Entry) bool) []report.Chapter {
	var chapters []report.Chapter
	for _, group := range finding.Catalogue() {
		chapter := report.Chapter{Title: group.Title}
		for _, entry := range group.Entries {
			if wanted(entry) {
				chapter.Causes = append(chapter.Causes, report.Cause{Entry: entry, Remedies: remedy.General(entry.ID)})
			}
		}
		if len(chapter.Causes) > 0 {
			chapters = append(chapters, chapter)
		}
	}
	return chapters
}

func completeCauses(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var completions []cobra.Completion
	for _, group := range finding.Catalogue() {
		for _, entry := range group.Entries {
			if len(args) == 0 {
				completions = append(completions, cobra.CompletionWithDesc(string(entry.ID), entry.Title))
			}
		}
	}
	return completions, cobra.ShellCompDirectiveNoFileComp
}

func unknownCause(id string) error {
	stem, _, _ := strings.Cut(strings.ToLower(id), "-")
	var near []string
	for _, chapter := range manual(func(entry finding.Entry) bool { return stem != "" && strings.Contains(string(entry.ID), stem) }) {
		for _, cause := range chapter.Causes {
			near = append(near, string(cause.ID))
		}
	}
	if len(near) > 0 {
		return fmt.Errorf("no cause is called %q; did you mean %s?", id, strings.Join(near, " or "))
	}
	return fmt.Errorf("no cause is called %q; 'surepull causes' lists them", id)
}
