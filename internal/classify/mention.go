package classify

import (
	"slices"
	"strings"
)

// The kubelet's states each prove a failure in one word, but manuals, runbooks and alert rules name them too.
var (
	states = terms("ImagePullBackOff ErrImagePull ImageInspectError InvalidImageName ErrImageNeverPull RegistryUnavailable " +
		"SignatureValidationFailed FailedToRetrieveImagePullSecret CannotPullContainerError")
	// A state is only mentioned after a word that denies or supposes it, or before one that makes it a sentence's subject.
	supposing    = terms("no not any without grep if avoid avoids prevent prevents debug debugging troubleshoot troubleshooting fix handle detect about like")
	predicates   = terms("means indicates signals occurs happens appears usually typically vs versus")
	conjunctions = terms("or and")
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
	before, after := m.Text[:m.words[from].start], m.Text[m.words[to-1].end:]
	inPattern := strings.HasSuffix(before, "|") != strings.HasPrefix(after, "|") || // a table's cell has both bars
		strings.Contains(m.Text[m.words[from].start:m.words[to-1].end], "|")
	isSubject := !strings.HasPrefix(after, ":") && m.wordIn(to, predicates)
	return inPattern || isSubject || m.wordIn(from-1, supposing)
}

func (m *Message) wordIn(i int, set []term) bool {
	return i >= 0 && i < len(m.words) && slices.Contains(set, m.words[i].term)
}
