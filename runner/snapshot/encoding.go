package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"
)

// misencoded returns the first place at which a file is not UTF-8, or nil. The YAML parser gives no line for that.
func misencoded(name string, b *blob) *ProjectError {
	if b.size > maxYAML {
		return nil
	}
	text, _ := os.ReadFile(b.path) // the parser has reported any failure
	const remedy = "dbt reads only UTF-8, so save it as that"
	if bytes.Contains(text[:min(len(text), 4)], []byte{0}) {
		return &ProjectError{File: name, Line: 1, Err: errors.New("it seems to be UTF-16; " + remedy)}
	}
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError && size == 1 {
			line := 1 + bytes.Count(text[:at], []byte("\n"))
			return &ProjectError{File: name, Line: line, Err: fmt.Errorf("the byte %#02x is not UTF-8; %s", text[at], remedy)}
		}
		at += size
	}
	return nil
}
