// Package runner admits, queues and runs jobs. It doesn't know which tools exist, or whether a
// request came from MCP or from a terminal: each Caller holds a ceiling, and that alone decides.
// Each rule of the boundary has an owner in the internal packages; docs/security.md lists them.
//
// Its files are in this order, and none uses a later one:
//
//	class.go     what a job may change
//	input.go     the parts that tools' inputs share
//	param.go     a parameter, and how an argument is checked
//	released.go  forwards for the names whose code is now internal
//	tool.go      a tool as a value
//	schema.go    its JSON schemas
//	status.go    a job's states
//	result.go    how a job ended, within the size limit
//	queue.go     whose turn it is
//	runner.go    the parts that jobs share, from start to close
//	caller.go    who may run what
//	admit.go     the decision on one request
//	call.go      one request, from admission to its record
//	survey.go    what `doctor` reads without a job
package runner
