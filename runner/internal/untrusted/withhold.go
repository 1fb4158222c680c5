package untrusted

import (
	"regexp"
	"strings"
	"sync"
)

// Withheld stands in a record for text that was not stored.
const Withheld = "[…]"

// A warehouse quotes the values that it chokes on, in more ways than could be listed, and a
// template can put anything in an error. So a record keeps only the beginnings of lines that are
// known to hold names and counts alone. In these patterns NAME is an identifier, perhaps quoted or
// qualified, and FILE is a file in brackets. The first that matches wins.
var harmless = []string{
	// dbtbox's own.
	`dbt [a-z -]+ failed; its log says why\.`,
	`The selection '[\w +@*:,./-]+' matches no [a-z]+( for .[a-z -]+.)?\.`, `No [a-z]+ is selected\.`,

	// dbt's progress.
	`\d+ of \d+ (START|OK|PASS|WARN|FAIL|ERROR|SKIP|NO-OP|PARTIAL SUCCESS)\b[\w .:"-]* \[[\w .,()]+\]$`,
	`Found( \d+ [a-z ]+,?)+$`, `Concurrency: \d+ threads( \(target='NAME'\))?`,
	`Finished running( \d+ [a-z ]+,?)*[\d.]* seconds \([\d.]+s\)\.`,
	`Completed (successfully|with( \d+ [a-z ]+(,|, and)?)+:)`, `Done\.( [A-Z-]+=\d+)+`,
	`(OK|SUCCESS|CREATE VIEW|CREATE TABLE|SELECT|INSERT|MERGE|DELETE|UPDATE)( \d+)*$`,
	`Installing [\w./-]+$`, `Installed from version [\d.]+`,

	// dbt's failures.
	`Encountered an error( while running operation)?:`,
	`(Runtime|Database|Compilation|Parsing|Dependency) Error( in [a-z_ ]+ NAME FILE)?`,
	`(Failure|Warning|\[(ERROR|WARNING)\]:?) in [a-z_]+ NAME FILE`, `> (in|called by) [a-z_]+ NAME FILE`,
	`Got \d+ results?, configured to (fail|warn) if [!=<>]+ ?\d+`, `actual differs from expected`,
	`\w+ 'NAME' FILE depends on a (node|source) named 'NAME' which (was not found|is disabled)`,
	`'NAME' is undefined`, `Required var 'NAME' not found`, `Env var required but not provided: 'NAME'`,
	`This model has an enforced contract that failed\.`, `(line|LINE) \d+`,

	// DuckDB's.
	`Binder Error: Referenced (column|table) NAME not found( in FROM clause)?!?`,
	`Binder Error: (Table|Values list) NAME does not have a column named NAME`,
	`Binder Error: (Ambiguous reference to column name NAME|column NAME must appear in the GROUP BY clause)`,
	`Catalog Error: (Table|Schema|Type|\w+ Function) with name NAME does not exist!`,
	`Constraint Error: NOT NULL constraint failed: NAME`,
	`(Binder|Catalog|Constraint|Conversion|Invalid Input|IO|Not implemented|Out of Memory|Out of Range|Parser|Permission) Error`,

	// PostgreSQL's.
	`(column|relation|schema|type) NAME does not exist`, `function NAME\([\w ,]*\) does not exist`,
	`column reference NAME is ambiguous`, `column NAME must appear in the GROUP BY clause`,
	`null value in column NAME`, `permission denied for [a-z]+ NAME`, `invalid input syntax for type [a-z ]+`,
	`syntax error`, `operator does not exist`, `division by zero`, `duplicate key value violates unique constraint`,
}

var harmlessStart = sync.OnceValue(func() *regexp.Regexp {
	expand := strings.NewReplacer("NAME", `[\w."]+`, "FILE", `\([\w ./-]+\.(sql|py|ya?ml|csv)\)`)
	return regexp.MustCompile(`^(` + expand.Replace(strings.Join(harmless, "|")) + `)`)
})

// withhold returns what may be stored of a container's text, and marks each gap.
func withhold(text string) string {
	var kept []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch start := harmlessStart().FindString(line); {
		case line == "":
		case start == line:
			kept = append(kept, line)
		case start != "":
			kept = append(kept, start+" "+Withheld)
		case len(kept) == 0 || !strings.HasSuffix(kept[len(kept)-1], Withheld):
			kept = append(kept, Withheld)
		}
	}
	return strings.Join(kept, "\n")
}
