package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/dbtbox/dbtbox/runner/cache"
	"github.com/dbtbox/dbtbox/runner/worker"
)

// maxRemembered bounds the answers kept decoded in memory, by the size of their JSON.
const maxRemembered = 12 << 20

// Recall is Job.Ask for a request whose answer depends only on the parse: one that renders no
// template and needs no warehouse. An earlier job's answer may be returned, with no container used.
// Jobs share the value, so it must not be changed. If *T has an Index method, it is called once first.
func Recall[T any](ctx context.Context, j *Job, op string, args any) (*T, error) {
	p, err := j.prepare(ctx)
	if err != nil {
		return nil, err
	}
	request, err := json.Marshal([]any{op, args})
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("answer/v1/%s/%s", p.input.Key(), request)
	epoch := j.project.epoch.Load()

	found, ok := j.runner.answers.get(key, epoch)
	if ok {
		j.cached, j.parseWarnings = true, found.Parse.Warnings
		j.note(worker.Reply{MissingEnv: found.Parse.MissingEnv})
		j.note(found.Reply)
		j.runner.pool.Touch(j.project)
		if value, ok := found.value.(*T); ok {
			return value, nil
		}
	} else {
		if found.Reply, err = j.ask(ctx, op, args); err != nil {
			return nil, err
		}
		found.Parse = j.session.parse
	}

	value := new(T)
	if err := decodeAnswer(found.Reply.Result, value); err != nil {
		return nil, err
	}
	if indexer, ok := any(value).(interface{ Index() }); ok {
		indexer.Index()
	}
	// A container that has rendered a caller's template can be made to say anything.
	if ok || !j.session.asked {
		found.value, found.epoch = value, epoch
		j.runner.answers.put(key, found, !ok)
	}
	return value, nil
}

// An answer is a reply, and the parse that it came from.
type answer struct {
	Reply worker.Reply `json:"reply"`
	Parse worker.Parse `json:"parse"`

	value any // Reply.Result decoded, in memory only
	epoch int64
}

// answers is the result cache. Those from derived parses stay in memory, where a clean parse ends them.
type answers struct {
	disk *cache.Cache

	mu     sync.Mutex
	memory map[string]answer
	size   int
}

func (a *answers) get(key string, epoch int64) (answer, bool) {
	a.mu.Lock()
	found, ok := a.memory[key]
	a.mu.Unlock()
	if ok && (!found.Parse.Derived() || found.epoch == epoch && !found.Parse.Expired()) {
		return found, true
	}
	found = answer{}
	data, ok := a.disk.Get(key)
	return found, ok && json.Unmarshal(data, &found) == nil
}

func (a *answers) put(key string, found answer, isNew bool) {
	if isNew && !found.Parse.Derived() {
		if data, err := json.Marshal(found); err == nil {
			_ = a.disk.Put(key, bytes.NewReader(data)) // a failure costs only speed
		}
	}
	size := len(key) + len(found.Reply.Result)
	found.Reply.Result = nil

	a.mu.Lock()
	defer a.mu.Unlock()
	// Most entries are for snapshots that have passed, so starting afresh loses little.
	if a.size += size; a.memory == nil || a.size > maxRemembered {
		a.memory, a.size = map[string]answer{}, size
	}
	a.memory[key] = found
}
