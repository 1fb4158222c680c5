// Package protocol declares what the host asks of a job's container: each operation once, with its
// request, its reply, the services that it gets and whether its reply may be cached.
//
// The worker's protocol.py is generated from it. It says nothing of how a worker answers, so
// another dbt can stand behind it. Every reply is a container's word, and may be a lie.
package protocol

import (
	"encoding/json"

	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
)

// Services is a set of the host's services, to which a container may open streams.
type Services uint8

// The services.
const (
	// Warehouse is the way to the job's warehouse, whatever its kind.
	Warehouse Services = 1 << iota
	// Cache takes a manifest.
	Cache
	// Packages is the way to the package hosts, and takes what was installed.
	Packages
)

// Has reports whether s holds all of others.
func (s Services) Has(others Services) bool { return s&others == others }

// An Op is what all operations have.
type Op struct {
	Name     string
	Services Services
}

// The kinds of operation are types of their own, so that the compiler checks who sends which.
type (
	// A Prepare readies a container before it serves a job.
	Prepare[Request, Reply any] struct{ Op }
	// A Lookup depends on the parse alone: it renders no template and gets no service. So its
	// reply, and no other, may be cached.
	Lookup[Request, Reply any] struct{ Op }
	// A Read may run any of the project's code, and may query the warehouse.
	Read[Request, Reply any] struct{ Op }
	// A Write is for an EXECUTION job.
	Write[Request, Reply any] struct{ Op }
	// A Hold is for a container that serves no job, and lasts as long as that does.
	Hold[Request, Reply any] struct{ Op }
)

// The operations.
var (
	Load = Prepare[LoadRequest, Nothing]{Op{"load", 0}}
	Save = Prepare[Nothing, Nothing]{Op{"save", Cache}}
	Warm = Prepare[Nothing, Nothing]{Op{"warm", 0}}

	Graph     = lookup[Nothing, GraphReply]("graph")
	Impact    = lookup[ImpactRequest, ImpactReply]("impact")
	List      = lookup[ListRequest, ListReply]("ls")
	Metrics   = lookup[MetricsRequest, MetricsReply]("metrics")
	Parse     = lookup[Nothing, ParseReply]("parse")
	Relations = lookup[Nothing, RelationsReply]("relations")

	ColumnLineage = read[ColumnLineageRequest, ColumnLineageReply]("column_lineage")
	Columns       = read[ColumnsRequest, ColumnsReply]("columns")
	Compile       = read[CompileRequest, CompileReply]("compile")
	Debug         = read[Nothing, DebugReply]("debug")
	Descriptions  = read[DescriptionsRequest, DescriptionsReply]("descriptions")
	Diff          = read[DiffRequest, DiffReply]("diff")
	Freshness     = read[Selection, TaskReply]("freshness")
	ImpactSince   = read[ImpactSinceRequest, ImpactReply]("impact_since")
	Profile       = read[ProfileRequest, ProfileReply]("profile")
	QueryMetrics  = read[QueryMetricsRequest, QueryMetricsReply]("query_metrics")
	Review        = read[ReviewRequest, ReviewReply]("review")
	Show          = read[ShowRequest, ShowReply]("show")
	Surround      = read[SurroundRequest, Nothing]("surround")
	Tables        = read[TablesRequest, TablesReply]("tables")
	Test          = read[TestRequest, TestReply]("test")
	UnitTests     = read[UnitTestsRequest, UnitTestsReply]("unit_tests")

	Deps    = Write[DepsRequest, DepsReply]{Op{"deps", Packages}}
	Execute = Write[ExecuteRequest, ExecuteReply]{Op{"execute", Warehouse}}

	Connect = Hold[ConnectRequest, Nothing]{Op{"connect", Warehouse}}
)

func lookup[Request, Reply any](name string) Lookup[Request, Reply] {
	return Lookup[Request, Reply]{Op{Name: name}}
}

func read[Request, Reply any](name string) Read[Request, Reply] {
	return Read[Request, Reply]{Op{name, Warehouse}}
}

// Nothing is an empty request or reply.
type Nothing struct{}

// A Request is the host's message.
type Request struct {
	Op   string `json:"op"`
	Args any    `json:"args"`
}

// A Message is the container's: any number of events, and then one reply.
type Message struct {
	Type string `json:"type"` // "log", "progress" or "reply"
	Event
	Reply
	Error  *untrusted.Failure `json:"error"`
	Memory int64              `json:"memory"` // the most that the worker has held, in bytes
}

// An Event is a log line, or a step of progress if Total is not 0.
type Event struct {
	Text  untrusted.Text `json:"text"`
	Done  int            `json:"done"`
	Total int            `json:"total"`
	// Printed marks text that the project printed, which may be rows from the warehouse.
	Printed bool `json:"printed"`
	// Notice marks the host's own account of a long wait. A container can't set it.
	Notice bool `json:"-"`
}

// A Reply is the outcome of a request, apart from its error.
type Reply struct {
	Result   json.RawMessage  `json:"result"`
	Warnings untrusted.Stored `json:"warnings"`
	// MissingEnv names the variables that the project asked for and did not get.
	MissingEnv []string `json:"missing_env"`
	// Deferred has the relations of production's that the request read, by node id.
	Deferred map[string]string `json:"deferred,omitempty"`
	// NeedsState marks a request that failed for want of a SurroundRequest's State.
	NeedsState bool `json:"needs_state,omitempty"`
}
