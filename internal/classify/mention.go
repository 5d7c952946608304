package classify

import (
	"slices"
	"strings"
	"unicode"
)

// The kubelet's states each prove a failure in one word, but manuals, runbooks and alert rules name them too.
var (
	states = terms("ImagePullBackOff ErrImagePull ImageInspectError InvalidImageName ErrImageNeverPull RegistryUnavailable " +
		"SignatureValidationFailed FailedToRetrieveImagePullSecret CannotPullContainerError")
	// In a sentence, a state is reported only after one of these, and not if it is supposed or is the subject.
	reporting = terms("in into with from to is are get gets getting got shows showing says of as on " +
		"reason status state error errors failed failure warning pending waiting kubelet")
	supposing    = terms("if when whenever")
	predicates   = terms("means indicates signals occurs happens appears usually typically vs versus")
	conjunctions = terms("or and")
	// A wrapper with one of these for a name is quoted from a program's source.
	formatVerbs = terms("%q %s %v %w")
)

func terms(words string) []term {
	var all []term
	for word := range strings.FieldsSeq(words) {
		all = append(all, learn(word))
	}
	return all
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
	case strings.Contains(list, "|"), strings.HasSuffix(before, "|") != strings.HasPrefix(after, "|"):
		return true // a search pattern; a table's cell has both bars
	case m.wordIn(to, predicates):
		return true
	case !m.inSentence(from):
		return false
	default:
		return !m.wordIn(from-1, reporting) || slices.ContainsFunc(m.words[:from], func(w word) bool { return slices.Contains(supposing, w.term) })
	}
}

// inSentence reports whether word i follows a plain word and one space, as no field or column does.
func (m *Message) inSentence(i int) bool {
	if i == 0 {
		return false
	}
	previous := m.words[i-1]
	gap := strings.Trim(m.Text[previous.end:m.words[i].start], "`'")
	return gap == " " && !strings.ContainsFunc(previous.in(m.Text), func(r rune) bool { return !unicode.IsLetter(r) })
}

func (m *Message) wordIn(i int, set []term) bool {
	return i >= 0 && i < len(m.words) && slices.Contains(set, m.words[i].term)
}
