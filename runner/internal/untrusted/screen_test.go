package untrusted

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner/fault"
)

func TestEachAudienceSeesItsShare(t *testing.T) {
	s := NewScreen([]string{"/home/my shop"}, []string{"monday"})
	s.Conceal(`hun"ter2`)
	host := Sprintf(`/home/my shop/a.sql: %q on monday`, `hun"ter2`)
	job := FromJob("Catalog Error: Table with name monday does not exist!\nrow 7 of /box/x has hun\"ter2")
	for to, want := range map[Audience][2]string{
		Operator: {`/home/my shop/a.sql: "*****" on monday`, "Catalog Error: Table with name monday does not exist!\nrow 7 of /box/x has *****"},
		Agent:    {`a.sql: "*****" on monday`, "Catalog Error: Table with name monday does not exist!\nrow 7 of /box/x has *****"},
		Log:      {`/home/my shop/a.sql: "*****" on ***`, "Catalog Error: Table with name *** does not exist!\nrow 7 of /box/x has *****"},
		Record:   {`a.sql: "*****" on ***`, "Catalog Error: Table with name *** does not exist!\n" + Withheld},
	} {
		if got := [2]string{s.Text(to, host), s.Text(to, job)}; got != want {
			t.Errorf("audience %d sees %q, want %q", to, got, want)
		}
		e := s.Error(to, &fault.Error{Message: `hun"ter2`, Hint: `hun"ter2`, File: `hun"ter2`, Cause: errors.New(`hun"ter2`)})
		if all := fmt.Sprint(e.Message, e.Hint, e.File, e.Cause); strings.Contains(all, "ter2") || (e.Cause != nil) != (to == Operator || to == Log) {
			t.Errorf("audience %d sees the error %s", to, all)
		}
	}
}

func TestTextHasNoWayOutButTheScreen(t *testing.T) {
	text := FromJob("marker")
	if _, err := json.Marshal(struct{ T Text }{text}); err == nil {
		t.Error("it can be marshalled")
	}
	if printed := fmt.Sprintf("%v %s %q %#v %x", text, text, text, text, text); strings.Contains(printed, "marker") {
		t.Errorf("it is printed: %s", printed)
	}
}

func TestAnIdStaysWholeAndNoValueIsKept(t *testing.T) {
	s := NewScreen(nil, []string{"true", "orders", "acme_corp"})
	s.KnowNames(func() string { return "models/stg_orders.sql\n" })
	for name, want := range map[string]string{
		"test.shop.unique_stg_orders_order_id.e3b": "test.shop.unique_stg_orders_order_id.e3b",
		"model.shop.orders":                        "model.shop.orders",
		"orders":                                   "***",
		"test.shop.accepted_values_x__acme_corp.1": "test.shop.accepted_values_x__***.1",
	} {
		if got := s.Name(name); got != want {
			t.Errorf("%s is kept as %s", name, got)
		}
	}
}
