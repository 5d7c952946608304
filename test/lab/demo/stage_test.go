//go:build demo && linux

package demo

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"

	"github.com/surepull/surepull/test/lab"
)

const columns = 108

var (
	headingStyle = lipgloss.NewStyle().Bold(true).Foreground(lipgloss.Yellow)
	promptStyle  = lipgloss.NewStyle().Foreground(lipgloss.Green)
	commandStyle = lipgloss.NewStyle().Bold(true)
	asideStyle   = lipgloss.NewStyle().Faint(true)
)

// A stage shows a lab to an audience, at a pace that it can read.
type stage struct {
	t      *testing.T
	lab    *lab.Lab
	screen io.Writer
}

func (s stage) heading(text string) {
	fmt.Fprintf(s.screen, "\n%s\n", headingStyle.Render("▌"+text))
	time.Sleep(time.Second)
}

func (s stage) aside(text string) {
	fmt.Fprintln(s.screen, asideStyle.Render("# "+text))
	time.Sleep(time.Second)
}

func (s stage) prompt(command string) {
	fmt.Fprintln(s.screen, promptStyle.Render("$"), commandStyle.Render(command))
	time.Sleep(time.Second / 2)
}

// print shows a program's output, and leaves time to read it.
func (s stage) print(output string) {
	fmt.Fprint(s.screen, output)
	time.Sleep(time.Second/2 + time.Duration(strings.Count(output, "\n"))*time.Second/4)
}

// run types a shell command, and shows and returns its output.
func (s stage) run(command string) string {
	s.t.Helper()
	s.prompt(command)
	terminal, programs := s.openTerminal()
	defer terminal.Close()
	cmd := lab.WithEnv(s.lab.Command("sh", "-c", command), "TERM=xterm")
	cmd.Stdout, cmd.Stderr = programs, programs
	s.check(cmd.Start())
	s.check(programs.Close())
	output, _ := io.ReadAll(terminal) // A terminal ends with an error when its programs have gone.
	s.print(strings.ReplaceAll(string(output), "\r", ""))
	s.check(cmd.Wait())
	return ansi.Strip(string(output))
}

// openTerminal gives both ends of a new terminal: programs use colour only on one.
func (s stage) openTerminal() (terminal, programs *os.File) {
	terminal, err := os.OpenFile("/dev/pts/ptmx", os.O_RDWR, 0)
	s.check(err)
	fd := int(terminal.Fd())
	s.check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	s.check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: columns}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	s.check(err)
	programs, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)
	return terminal, programs
}

func (s stage) check(err error) {
	if err != nil {
		s.t.Helper()
		s.t.Fatal(err)
	}
}
