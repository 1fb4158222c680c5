package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAContainersErrorCannotPoseAsTheRunners(t *testing.T) {
	for _, tc := range []struct{ sent, want Error }{
		{Error{Code: NoMatch, File: "models/a.sql", Line: 3}, Error{Code: NoMatch, File: "models/a.sql", Line: 3}},
		{Error{Code: Denied}, Error{Code: DBTError}},
		{Error{Code: "made_up"}, Error{Code: DBTError}},
		{Error{Code: DBTError, File: "/elsewhere/a.sql", Line: 3}, Error{Code: DBTError}},
		{Error{Code: DBTError, File: "models/../../a.sql", Line: 3}, Error{Code: DBTError}},
	} {
		if got := tc.sent; got.Distrusted().Code != tc.want.Code || got.File != tc.want.File || got.Line != tc.want.Line {
			t.Errorf("%#v became %#v, want %#v", tc.sent, got, tc.want)
		}
	}
}

func TestTheCauseIsKeptOutOfTheMessageAndTheJSON(t *testing.T) {
	e := New(Busy, "%d wait.", 3).WithHint("Try again.").Because(io.EOF)
	data, _ := json.Marshal(e)
	if string(data) != `{"code":"busy","message":"3 wait.","hint":"Try again."}` || e.Error() != "3 wait." || !errors.Is(e, io.EOF) {
		t.Errorf("got %s and %q", data, e)
	}
}

func TestCodeOfLooksThroughWrapping(t *testing.T) {
	for want, err := range map[Code]error{"": nil, Internal: io.EOF, Busy: fmt.Errorf("while: %w", Wrap(Busy, io.EOF))} {
		if got := CodeOf(err); got != want {
			t.Errorf("CodeOf(%v) = %q, want %q", err, got, want)
		}
	}
}
