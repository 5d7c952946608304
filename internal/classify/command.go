package classify

import (
	"slices"
	"strings"

	"github.com/surepull/surepull/internal/shell"
)

var (
	imageTools = []string{"docker", "docker-compose", "podman", "nerdctl", "crictl", "ctr", "buildah"}
	toolTerms  = terms(strings.Join(imageTools, " "))
	// valueFlags are those tools' flags, before or after "pull", that take the next word.
	valueFlags = strings.Fields("-n --namespace -a --address -r --runtime-endpoint -i --image-endpoint -H --host --config --context " +
		"--platform --arch --os --variant -u --user --username --creds --auth --authfile --cert-dir --hosts-dir --tlscacert " +
		"--snapshotter --label --pod-config --pull-timeout --timeout --retry --log-level")
)

// A command is a call of a tool that handles images, typed at a prompt or quoted in a sentence.
type command struct {
	// verb is the subcommand. It is empty if the message holds no command.
	verb string
	// operand is the first argument after the verb that is no flag.
	operand string
	typed   bool
}

func (c command) pulls() bool { return c.verb == "pull" }

func (c command) pushesOrLogsIn() bool { return c.typed && (c.verb == "push" || c.verb == "login") }

// image is the image that is pulled. In a sentence any word may follow "pull", so a plain one does not count.
func (c command) image() string {
	name, quoted := nameAt(c.operand)
	if c.pulls() && name != "" && !strings.ContainsAny(name, "$<") && (c.typed || quoted || looksLikeImage(name)) {
		return name
	}
	return ""
}

// findCommand reads the message's first command that is typed or pulls.
func (m Message) findCommand() command {
	const longest = 1 << 10
	for i, w := range m.words {
		rest := m.Text[w.end:]
		if !m.isImageTool(w) || !strings.HasPrefix(rest, " ") {
			continue
		}
		c := parseArguments(rest[:min(len(rest), longest)])
		// A log or a CI system may put a prefix of its own before the prompt.
		c.typed = i < m.output || strings.HasSuffix(m.Text[:w.start], "$ ")
		if i < m.output && strings.Count(m.Text[:m.words[m.output-1].end], " pull ") > 1 {
			c.operand = "" // the output may be of either pull
		}
		if c.typed || c.pulls() {
			return c
		}
	}
	return command{}
}

func (m Message) isImageTool(w word) bool {
	if m.Text[w.start] == '/' {
		_, name, _ := strings.Cut(w.in(m.Text), "bin/")
		return slices.Contains(imageTools, name)
	}
	return slices.Contains(toolTerms, w.term)
}

func parseArguments(text string) (c command) {
	isValue := false
	for argument := range strings.FieldsSeq(text) {
		switch {
		case argument == `\`:
		case isValue || argument[0] == '-':
			isValue = !isValue && slices.Contains(valueFlags, argument)
		case c.verb != "":
			c.operand = argument
			return c
		case argument != "image" && argument != "images" && argument != "i":
			c.verb = argument
		}
	}
	return c
}

// cutCommandLine parts a typed command from its output, whose first word would otherwise pass for the rest of a name.
func cutCommandLine(text string) (commandLine, output string) {
	const narrowestTerminal = 80
	if !shell.HasPrompt(text) {
		return "", text
	}
	for rest := text; ; {
		line, after, _ := strings.Cut(rest, "\n")
		next, _, _ := strings.Cut(after, "\n")
		wrapped := len(line) >= narrowestTerminal && !strings.Contains(next, " ")
		if after == "" || !wrapped && !strings.HasSuffix(line, `\`) {
			return strings.ReplaceAll(text[:len(text)-len(rest)+len(line)], "\\\n", " "), after
		}
		rest = after
	}
}
