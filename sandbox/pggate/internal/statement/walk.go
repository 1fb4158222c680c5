package statement

import (
	"iter"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dbtbox/dbtbox/sandbox/pggate/internal/grammar"
)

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
	JsonTable JsonTableColumn JsonValueExpr
	Node Alias CTECycleClause CTESearchClause TypeName WithClause
	JsonAggConstructor JsonBehavior JsonFormat JsonOutput JsonReturning JsonTablePathSpec`)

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

// maxDepth bounds the walk's stack. A chain of operators, joins or unions is as deep as it is long.
const maxDepth = 8000

// A walker visits every node of one statement, children first, until it finds a reason to refuse it.
type walker struct {
	reason string
	uses   []Use
	seen   map[Use]bool
}

// walk finds children by reflection, so that it misses no field, however new.
func (w *walker) walk(node protoreflect.Message, depth int) {
	kind := string(node.Descriptor().Name())
	if depth > maxDepth {
		w.refuse(grammar.ErrTooComplex.Error())
	}
	if w.check(kind, node.Interface()); w.reason != "" {
		return
	}
	for field := range children(node) {
		if !field.IsList() {
			w.walk(node.Get(field).Message(), depth+1)
			continue
		}
		for list, i := node.Get(field).List(), 0; i < list.Len(); i++ {
			w.walk(list.Get(i).Message(), depth+1)
		}
	}
	for _, name := range olderCalls[kind] {
		w.use(Call, []string{name})
	}
	w.collect(node.Interface())
}

// children yields the fields that hold other nodes, in a fixed order, which Range does not promise.
func children(node protoreflect.Message) iter.Seq[protoreflect.FieldDescriptor] {
	return func(yield func(protoreflect.FieldDescriptor) bool) {
		if _, wrapper := node.Interface().(*ast.Node); wrapper { // one field of hundreds is set
			node.Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool { return yield(field) })
			return
		}
		for fields, i := node.Descriptor().Fields(), 0; i < fields.Len(); i++ {
			if field := fields.Get(i); field.Message() != nil && node.Has(field) && !yield(field) {
				return
			}
		}
	}
}

// check refuses a node that is no part of a plain query.
func (w *walker) check(kind string, node any) {
	switch n := node.(type) {
	case *ast.InsertStmt, *ast.UpdateStmt, *ast.DeleteStmt, *ast.MergeStmt:
		w.refuse("it holds " + strings.ToUpper(strings.TrimSuffix(kind, "Stmt")) + ", which writes")
	case *ast.IntoClause:
		w.refuse("SELECT INTO creates a table")
	case *ast.LockingClause:
		w.refuse("FOR UPDATE and FOR SHARE lock rows")
	case *ast.DefElem:
		if n.GetDefname() == "analyze" {
			w.refuse("EXPLAIN ANALYZE runs its statement")
		}
	default:
		if !queryNodes[kind] {
			w.refuse("it holds " + kind + ", which is no part of a plain query")
		}
	}
}

// collect notes the functions and operators that a node names or implies.
func (w *walker) collect(node any) {
	var compares bool // with an = that is not written
	switch n := node.(type) {
	case *ast.TypeName:
		w.use(Type, names(n.GetNames()))
	case *ast.FuncCall:
		w.use(Call, names(n.GetFuncname()))
	case *ast.RangeTableSample:
		w.use(Call, names(n.GetMethod()))
	case *ast.ColumnRef:
		if parts := names(n.GetFields()); len(parts) > 1 {
			w.use(Attribute, parts[len(parts)-1:])
		}
	case *ast.A_Indirection:
		for _, name := range names(n.GetIndirection()) {
			w.use(Attribute, []string{name})
		}
	case *ast.A_Expr:
		if strings.Contains(n.GetKind().String(), "BETWEEN") {
			for _, name := range []string{"<", "<=", ">", ">="} {
				w.use(Operator, []string{name})
			}
		} else {
			w.use(Operator, names(n.GetName()))
		}
	case *ast.SortBy:
		w.use(Operator, names(n.GetUseOp()))
	case *ast.SubLink:
		w.use(Operator, names(n.GetOperName()))
		compares = n.GetTestexpr() != nil && len(n.GetOperName()) == 0
	case *ast.JoinExpr:
		compares = n.GetIsNatural() || len(n.GetUsingClause()) > 0
	case *ast.CaseExpr:
		compares = n.GetArg() != nil
	case *ast.CTECycleClause:
		compares = true
	}
	if compares {
		w.use(Operator, []string{"="})
	}
}

// names returns the identifiers in a list, skipping stars and subscripts.
func names(list []*ast.Node) (parts []string) {
	for _, item := range list {
		if name := item.GetString_(); name != nil {
			parts = append(parts, name.GetSval())
		}
	}
	return parts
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
