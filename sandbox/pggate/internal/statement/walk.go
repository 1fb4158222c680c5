package statement

import (
	"encoding/json"
	"strings"
)

// object is a JSON object of the parse tree. Its readers return zero values for what is absent.
type object map[string]any

func (o object) has(key string) bool      { _, ok := o[key]; return ok }
func (o object) child(key string) object  { c, _ := o[key].(object); return c }
func (o object) list(key string) []object { l, _ := o[key].([]object); return l }
func (o object) number(key string) int    { n, _ := o[key].(float64); return int(n) }

// names returns the identifiers in a list, skipping stars and subscripts.
func (o object) names(key string) (names []string) {
	for _, item := range o.list(key) {
		if name, ok := item.child("String")["sval"].(string); ok {
			names = append(names, name)
		}
	}
	return names
}

func set(words string) map[string]bool {
	s := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		s[word] = true
	}
	return s
}

// queryNodes is every node type that a query may hold. A type that a later
// grammar adds is refused until it is listed.
var queryNodes = set(`SelectStmt ExplainStmt VariableShowStmt DefElem
	A_ArrayExpr A_Const A_Expr A_Indices A_Indirection A_Star BitString BoolExpr Boolean BooleanTest
	CaseExpr CaseWhen CoalesceExpr CollateClause ColumnDef ColumnRef CommonTableExpr Float FuncCall
	GroupingFunc GroupingSet Integer JoinExpr List MinMaxExpr NamedArgExpr NullTest ParamRef
	RangeFunction RangeSubselect RangeTableFunc RangeTableFuncCol RangeTableSample RangeVar ResTarget
	RowExpr SQLValueFunction SortBy String SubLink TypeCast WindowDef XmlExpr XmlSerialize
	JsonArgument JsonArrayAgg JsonArrayConstructor JsonArrayQueryConstructor JsonFuncExpr JsonIsPredicate
	JsonKeyValue JsonObjectAgg JsonObjectConstructor JsonParseExpr JsonScalarExpr JsonSerializeExpr
	JsonTable JsonTableColumn JsonValueExpr`)

// olderCalls maps SQL/JSON syntax to the plain calls that an older server reads in the same text.
var olderCalls = map[string][]string{
	"JsonArrayAgg":          {"json_arrayagg"},
	"JsonArrayConstructor":  {"json_array"},
	"JsonFuncExpr":          {"json_exists", "json_query", "json_value"},
	"JsonObjectConstructor": {"json_object"},
	"JsonParseExpr":         {"json"},
	"JsonScalarExpr":        {"json_scalar"},
	"JsonSerializeExpr":     {"json_serialize"},
}

// keptLists are the lists whose items are looked at after they have been walked.
var keptLists = set("funcname name names fields indirection operName useOp method args")

// A walker visits every object of the tree, children first. It reads tokens and
// drops what it has seen, since a decoded tree is a hundred times its SQL's size.
type walker struct {
	tokens     *json.Decoder
	text       string
	statements []Statement

	// Of the statement being walked:
	reason string
	uses   []Use
	seen   map[Use]bool
}

// value reads the value of a key. The items of a list are read under the list's key.
func (w *walker) value(key string) (any, error) {
	token, err := w.tokens.Token()
	switch token {
	case json.Delim('{'):
		return w.object(key)
	case json.Delim('['):
		return w.list(key)
	}
	return token, err
}

func (w *walker) object(key string) (any, error) {
	o := object{}
	for w.tokens.More() {
		token, err := w.tokens.Token()
		if err != nil {
			return nil, err
		}
		field, _ := token.(string)
		if o[field], err = w.value(field); err != nil {
			return nil, err
		}
	}
	_, err := w.tokens.Token()
	w.visit(key, o)
	return o, err
}

func (w *walker) list(key string) (any, error) {
	var items []object
	for w.tokens.More() {
		item, err := w.value(key)
		if err != nil {
			return nil, err
		}
		if o, ok := item.(object); ok && keptLists[key] {
			if key == "args" && len(items) == 2 {
				continue // only SET looks at these, to see that there is exactly one
			}
			items = append(items, o)
		}
	}
	_, err := w.tokens.Token()
	return items, err
}

// visit checks one object. Its key is its node type, or, where the grammar
// allows only one type, the name of the field that holds it.
func (w *walker) visit(key string, o object) {
	// Found by field, since the arms of a UNION are not labelled as SelectStmt.
	if o.has("intoClause") {
		w.refuse("SELECT INTO creates a table")
	}
	if o.has("names") { // a TypeName, wherever it stands
		w.use(Type, o.names("names"))
	}
	for _, name := range olderCalls[key] {
		w.use(Call, []string{name})
	}
	switch key {
	case "stmts":
		w.statements = append(w.statements, w.classify(o))
		w.reason, w.uses = "", nil
		clear(w.seen)
	case "InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt":
		w.reason = "it holds " + strings.ToUpper(strings.TrimSuffix(key, "Stmt")) + ", which writes"
	case "LockingClause":
		w.refuse("FOR UPDATE and FOR SHARE lock rows")
	case "DefElem":
		if o["defname"] == "analyze" {
			w.refuse("EXPLAIN ANALYZE runs its statement")
		}
	default:
		if key != "" && key[0] >= 'A' && key[0] <= 'Z' && !queryNodes[key] {
			w.refuse("it holds " + key + ", which is no part of a plain query")
		}
		w.collect(key, o)
	}
}

// collect notes the functions and operators that a node names or implies.
func (w *walker) collect(key string, o object) {
	switch key {
	case "FuncCall":
		w.use(Call, o.names("funcname"))
	case "RangeTableSample":
		w.use(Call, o.names("method"))
	case "ColumnRef":
		if names := o.names("fields"); len(names) > 1 {
			w.use(Attribute, names[len(names)-1:])
		}
	case "A_Indirection":
		for _, name := range o.names("indirection") {
			w.use(Attribute, []string{name})
		}
	case "A_Expr":
		if kind, _ := o["kind"].(string); strings.Contains(kind, "BETWEEN") {
			for _, name := range []string{"<", "<=", ">", ">="} {
				w.use(Operator, []string{name})
			}
		} else {
			w.use(Operator, o.names("name"))
		}
	case "SortBy":
		w.use(Operator, o.names("useOp"))
	case "SubLink":
		w.use(Operator, o.names("operName"))
	}
	if o.has("usingClause") || o.has("isNatural") || o.has("cycle_clause") ||
		key == "CaseExpr" && o.has("arg") || o.has("testexpr") && !o.has("operName") {
		w.use(Operator, []string{"="})
	}
}

func (w *walker) refuse(reason string) {
	if w.reason == "" {
		w.reason = reason
	}
}

// use notes a name of the form [[database.]schema.]name.
func (w *walker) use(via Via, parts []string) {
	if len(parts) == 0 {
		return
	}
	u := Use{Via: via, Name: parts[len(parts)-1]}
	if len(parts) > 1 {
		u.Schema = parts[len(parts)-2]
	}
	if !w.seen[u] {
		w.seen[u] = true
		w.uses = append(w.uses, u)
	}
}
