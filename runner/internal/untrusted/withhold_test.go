package untrusted

import (
	"strings"
	"testing"
)

func TestWithholdKeepsNamesAndCountsAndDropsValues(t *testing.T) {
	for text, want := range map[string]string{
		"3 of 9 OK created sql table model main.rides ...... [OK 56 in 0.10s]":             "=",
		"3 of 9 FAIL 2 unique_rides_id ..... [FAIL 2 in 0.03s]":                            "=",
		"Found 8 models, 1 snapshot, 3 seeds, 16 data tests, 477 macros":                   "=",
		"Completed with 1 error, 0 partial successes, and 0 warnings:":                     "=",
		"Done. PASS=28 WARN=0 ERROR=1 SKIP=0 NO-OP=1 TOTAL=30":                             "=",
		"The selection '+nope tag:x' matches no node for `build`.":                         "=",
		"Got 2 results, configured to fail if != 0":                                        "=",
		`Binder Error: Referenced column "nope" not found in FROM clause!`:                 "=",
		"Catalog Error: Table with name raw_rides does not exist!":                         "=",
		`relation "public.rides" does not exist`:                                           "=",
		"Model 'model.a.b' (models/b.sql) depends on a node named 'c' which was not found": "=",

		"Runtime Error in model m (models/m.sql)\n  Conversion Error: Could not convert string 'ROW' to INT32\n\n  LINE 5: select 'ROW'\n   ^": "Runtime Error in model m (models/m.sql)\nConversion Error […]\nLINE 5 […]",
		"Database Error in model m (models/m.sql)\n  invalid input syntax for type integer: \"ROW\"":                                           "Database Error in model m (models/m.sql)\ninvalid input syntax for type integer […]",
		"null value in column \"id\" of relation \"m\" violates not-null constraint\nDETAIL:  Failing row contains (null, ROW).":               "null value in column \"id\" […]",
		"Compilation Error in model m (models/m.sql)\n  ROW\n  ROW\n  > in macro check (macros/check.sql)":                                     "Compilation Error in model m (models/m.sql)\n[…]\n> in macro check (macros/check.sql)",

		`Constraint Error: Duplicate key "id: ROW" violates primary key constraint.`: "Constraint Error […]",
		`Parser Error: syntax error at or near "ROW"`:                                "Parser Error […]",
		"Invalid Input Error: CSV Error on Line: 2\nOriginal Line: 1,ROW":            "Invalid Input Error […]",
		"100038 (22018): Numeric value 'ROW' is not recognized":                      "[…]",
		"": "",
	} {
		if want == "=" {
			want = text
		}
		if got := withhold(text); got != want {
			t.Errorf("withhold(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzWithholdDropsAQuotedValue(f *testing.F) {
	f.Add("Conversion Error: Could not convert string ", " to INT32")
	f.Add("Runtime Error in model m (models/m.sql)\n", "")
	f.Add("1 of 2 ERROR ", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		const value = "ann@shop.test"
		if got := withhold(before + "'" + value + "'" + after); strings.Contains(got, value) {
			t.Errorf("kept %q", got)
		}
	})
}
