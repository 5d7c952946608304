package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/surepull/surepull/internal/report"
	"github.com/surepull/surepull/internal/scrub"
)

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// printer returns a Printer for standard output: in colour and to measure on a terminal only.
func (s Streams) printer() *report.Printer {
	const narrowest = 60
	width, colour := report.DefaultWidth, false
	if file, ok := s.Out.(*os.File); ok && isTerminal(file) {
		colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			width = min(max(columns, narrowest), width)
		}
	}
	return report.NewPrinter(s.Out, width, colour)
}

// warn writes err to standard error, scrubbed.
func (s Streams) warn(err error) {
	prefix := "surepull: "
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(s.Err, prefix+strings.TrimRight(scrub.Text(line), " "))
		prefix = ""
	}
}

func (s Streams) inIsTerminal() bool {
	file, ok := s.In.(*os.File)
	return ok && isTerminal(file)
}

func (s Streams) errIsTerminal() bool {
	file, ok := s.Err.(*os.File)
	return ok && isTerminal(file)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
