package tools

import (
	"testing"

	"github.com/dbtbox/dbtbox/runner/internal/protocol"
)

func TestARemovedColumnHasNoReadersOnlyAfterAWholeSearch(t *testing.T) {
	reader := func(use string) protocol.ColumnReader {
		return protocol.ColumnReader{UniqueID: "model.shop.m", Column: "x", Use: use}
	}
	for want, lost := range map[string]protocol.RemovedColumn{
		"Columns that read it: none.":                               {},
		"Not fully searched: py.":                                   {Unchecked: []string{"model.shop.py"}},
		"It is named by: m (join).":                                 {ReadBy: []protocol.ColumnReader{reader("join")}},
		"Columns that read it: m.x. It is named by: m (unit test).": {ReadBy: []protocol.ColumnReader{reader("unit_test"), reader("star")}},
	} {
		if got := readersOf(lost); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
