package classify

import (
	"slices"
	"strings"
	"unicode"
)

// The kubelet's states each prove a failure in one word, but manuals, runbooks and searches name them too.
// A field or a column reports a state. A sentence does only if it tells of a pod or a person, and is not hedged.
var (
	states = terms("ImagePullBackOff ErrImagePull ImageInspectError InvalidImageName ErrImageNeverPull RegistryUnavailable " +
		"SignatureValidationFailed FailedToRetrieveImagePullSecret CannotPullContainerError")
	conjunctions = terms("or and")
	negations    = terms("no not")
	searches     = terms("grep egrep rg awk findstr Select-String")
	// A state that one of these follows is the subject of a definition.
	predicates = terms("is means indicates signals occurs happens appears usually typically vs versus")

	// stances holds what the words before a state say of it: true for a report, and false for a hedge.
	stances lexicon[bool]
)

func init() {
	stances.add(true, "pod", "pods", "container", "containers", "kubelet", "I", "we", "my", "our", "it", "they",
		"stuck", "failed", "failing", "fails", "failure", "getting", "got", "reason", "status", "state", "error", "warning", "pending", "waiting", "firing",
		"is in", "are in", "goes into", "went into", "went from")
	stances.add(false, "if", "whenever", "when a", "when an", "when any", "when you", "when your", "you", "should", "would", "could", "may", "might", "will",
		"avoid", "prevent", "how to", "what is", "check for", "look for", "fix", "handle", "debug", "troubleshoot", "troubleshooting",
		"no pod", "no pods", "no more", "no longer", "not in", "never had", "never seen", "none", "without")
}

// dropMentions blanks the states that the message talks of and does not report.
func (m *Message) dropMentions() {
	for from := 0; from < len(m.words); from++ {
		if !m.wordIn(from, states) {
			continue
		}
		// A list of states is reported or mentioned as one.
		to := from + 1
		for m.wordIn(to, states) || m.wordIn(to, conjunctions) && m.wordIn(to+1, states) {
			to++
		}
		if m.onlyMentions(from, to) {
			for i := from; i < to; i++ {
				m.words[i].term = unknown
			}
		}
		from = to
	}
}

func (m *Message) onlyMentions(from, to int) bool {
	start, end := m.words[from].start, m.words[to-1].end
	before, list, after := m.Text[:start], m.Text[start:end], m.Text[end:]
	switch {
	case strings.HasPrefix(after, ":"):
		return false // a reason follows
	case strings.Contains(list, "|"), m.isSearchedFor(from), m.wordIn(to, predicates), m.wordIn(from-1, negations):
		return true
	case strings.HasSuffix(before, "# "), strings.HasSuffix(before, "alert: "):
		return true // a heading, or the name of a rule
	case !m.inSentence(from):
		return false
	}
	sentence, reported := m.sentenceBefore(from), false
	for _, reports := range stances.find(sentence) {
		if !reports {
			return true
		}
		reported = true
	}
	return !reported && !m.isRow(sentence, to)
}

// isSearchedFor reports whether word i is in the pattern of grep or the like.
func (m *Message) isSearchedFor(i int) bool {
	for i--; i >= 0 && !m.wordIn(i, searches); i-- {
		if w := m.words[i]; m.Text[w.start] != '-' && m.Text[w.end] != '|' {
			return false // neither a flag nor another branch of the pattern
		}
	}
	return i >= 0
}

// inSentence reports whether word i follows a plain word and one space, as no field or padded column does.
func (m *Message) inSentence(i int) bool {
	if i == 0 {
		return false
	}
	previous := m.words[i-1]
	gap := strings.Trim(m.Text[previous.end:m.words[i].start], "`'\"(")
	return gap == " " && !strings.ContainsFunc(previous.in(m.Text), func(r rune) bool { return !unicode.IsLetter(r) })
}

// sentenceBefore returns the words of word i's sentence that stand before it.
func (m *Message) sentenceBefore(i int) []word {
	const longest = 24
	from := i
	for ; from > max(0, i-longest); from-- {
		if gap := m.Text[m.words[from-1].end:m.words[from].start]; strings.ContainsAny(gap, ".?!") || from == m.output {
			break
		}
	}
	return m.words[from:i]
}

// isRow recognises columns that one space parts: a name, or a namespace and a name, and then the state that ends at word to.
func (m *Message) isRow(before []word, to int) bool {
	const mostNames = 2
	ends := to == len(m.words) || m.wordIn(to+len(before), states)
	return ends && len(before) <= mostNames && !slices.ContainsFunc(before, func(w word) bool { return unicode.IsUpper(rune(m.Text[w.start])) })
}
