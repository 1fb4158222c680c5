package untrusted

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dbtbox/dbtbox/runner/fault"
)

// An Audience is who reads a Text. The zero value is shown the least that a caller is.
type Audience int

const (
	// Agent is shown no credential, and nothing of the host.
	Agent Audience = iota
	// Operator is shown no credential.
	Operator
	// Log is the operator's log, which is kept: it has no private value either.
	Log
	// Record is kept, and agents read it. It has none of those, and of a container's text only what
	// is known to hold no row.
	Record
)

// A Screen is the one way out for a job's text. It is safe for concurrent use.
type Screen struct {
	hostDirs []string // longest first

	mu      sync.Mutex
	secrets []string // longest first
	private privateValues
}

// NewScreen takes the host's folders that are known by name, and the values that a caller may see
// but that are not to be kept: those of vars and of variables.
func NewScreen(hostDirs, private []string) *Screen {
	return &Screen{hostDirs: sortedLongestFirst(hostDirs), private: newPrivateValues(private)}
}

// Conceal adds credentials that the job's container has been given. It hides what a driver lets
// slip, and can't stop a job that means to show them. Others must not be added: a job could guess
// at one, and see which guess is masked.
func (s *Screen) Conceal(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		if len(secret) >= minMasked {
			s.secrets = append(s.secrets, secret, escaped(secret))
		}
	}
	s.secrets = sortedLongestFirst(s.secrets)
}

// KeepPrivate adds to the values that are not to be kept.
func (s *Screen) KeepPrivate(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := s.private.names
	s.private = newPrivateValues(slices.Concat(s.private.values, values))
	s.private.names = names
}

// KnowNames lets what is kept have a name such as stg_orders whole, though a var's value is part of
// it, if that part is in the text that names returns. It is called at most once.
func (s *Screen) KnowNames(names func() string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.private.names = sync.OnceValue(func() string { return strings.ToLower(names()) })
}

// Text returns what an audience may read of t.
func (s *Screen) Text(to Audience, t Text) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown := t.s
	for _, secret := range s.secrets {
		shown = strings.ReplaceAll(shown, secret, "*****")
	}
	if to == Record && t.job {
		shown = withhold(shown)
	}
	if (to == Agent || to == Record) && t.host {
		shown = s.hidePaths(shown)
	}
	if to == Log || to == Record {
		shown = s.private.mask(shown)
	}
	return shown
}

// Name returns what a record may hold of a name that a container chose, such as a node's id.
func (s *Screen) Name(name string) string { return s.Text(Log, FromJob(name)) }

// Error returns a copy of e for an audience. Only the operator and their log get its cause.
func (s *Screen) Error(to Audience, e *fault.Error) *fault.Error {
	shown, message := *e, Message(e)
	shown.Message = s.Text(to, message)
	message.s = e.Hint
	shown.Hint = s.Text(to, message)
	shown.File = s.Text(min(to, Log), FromJob(e.File))
	if shown.Cause = nil; e.Cause != nil && (to == Operator || to == Log) {
		shown.Cause = screenedCause{s.Text(to, Sprintf("%v", e.Cause)), e.Cause}
	}
	return &shown
}

// A screenedCause still matches its error, for a program.
type screenedCause struct {
	text string
	err  error
}

func (c screenedCause) Error() string { return c.text }
func (c screenedCause) Unwrap() error { return c.err }

// hostPath matches an absolute path, and has its last part as the second group.
var hostPath = regexp.MustCompile(`(^|[\s"'(=:,])(?:/[^\s"'():,/]+)*/([^\s"'():,/]+)`)

func (s *Screen) hidePaths(message string) string {
	if !strings.Contains(message, "/") {
		return message
	}
	// The folders that we know go first, since they may have spaces or quotes in their names.
	for _, dir := range s.hostDirs {
		if len(dir) > 1 {
			message = strings.NewReplacer(dir+"/", "", dir, "…").Replace(message)
		}
	}
	return hostPath.ReplaceAllString(message, "$1…/$2")
}

// escaped is s as a message that quotes it has it.
func escaped(s string) string {
	quoted := fmt.Sprintf("%q", s)
	return quoted[1 : len(quoted)-1]
}

func sortedLongestFirst(list []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(list), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b))
	}))
}
