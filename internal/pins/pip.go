package pins

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
)

var (
	comment = regexp.MustCompile(`(^|\s)#.*`)
	option  = regexp.MustCompile(`^(--[a-z-]{1,30}|-[a-z])`)
	hash    = regexp.MustCompile(` --hash[= ] *\w+:\w+`)
	named   = regexp.MustCompile(`^(` + name + `) *(\[[^]]*\])? *@`)
	place   = regexp.MustCompile(`^(\.|\$\{|[^ ;=]*[/\\])`)
)

// readRequirements reads pip's format.
func (f *File) readRequirements(content string) error {
	hashed := false
	for number, whole := range logicalLines(content) {
		line := hash.ReplaceAllString(whole, "")
		hashed = hashed || line != whole
		line, options, _ := strings.Cut(line, " --")
		if len(line) > maxLine {
			return fmt.Errorf("line %d is over %d characters", number, maxLine)
		}
		switch r, ok := Parse(line); {
		case ok:
			f.Required = append(f.Required, r)
			if options != "" {
				f.leaveOut("line %d: the options of %s", number, r.Name)
			}
		case option.MatchString(line):
			f.leaveOut("line %d: the option %s, which is not followed", number, option.FindString(line))
		case named.MatchString(line):
			f.leaveOut("line %d: %s, which comes from a URL", number, named.FindStringSubmatch(line)[1])
		case place.MatchString(line) || archive.MatchString(line):
			f.leaveOut("line %d: a URL or a path", number)
		default:
			return fmt.Errorf("line %d is not a requirement, such as pandas==2.2.3: name a uv.lock or a requirements file, "+
				"which `uv export`, `poetry export` and `pip freeze` write", number)
		}
		if f.full() {
			break
		}
	}
	if hashed {
		f.leaveOut("the hashes, which are not checked")
	}
	return nil
}

// logicalLines joins continued lines and drops comments, as pip does. It yields each line that is
// left, with single spaces, and the number that it began at.
func logicalLines(content string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var joined strings.Builder
		first, number := 1, 0
		for line := range strings.SplitSeq(content+"\n", "\n") {
			number++
			if strings.HasPrefix(strings.TrimSpace(line), "#") {
				line = "" // A comment's own line is never continued.
			}
			if joined.WriteString(strings.TrimRight(line, `\`)); strings.HasSuffix(line, `\`) {
				continue
			}
			words := strings.Fields(comment.ReplaceAllString(joined.String(), ""))
			if len(words) > 0 && !yield(first, strings.Join(words, " ")) {
				return
			}
			joined.Reset()
			first = number + 1
		}
	}
}
