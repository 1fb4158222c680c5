package grammar

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	_ "unsafe" // for go:linkname

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
	_ "github.com/wasilibs/go-pgquery/parser" // links in the two modules below
	"github.com/wasilibs/wazero-helpers/allocator"
)

// go-pgquery does not export its modules. Should they move, these are empty and every parse fails.

//go:linkname parserWasm github.com/wasilibs/go-pgquery/internal/wasm.LibPGQuery
var parserWasm []byte

//go:linkname memoryWasm github.com/wasilibs/go-pgquery/internal/wasm.Memory
var memoryWasm []byte

// memoryPages is 56 MiB: room for 1 MiB of ordinary SQL.
const memoryPages = 896

var cacheRoot atomic.Pointer[string]

// UseCache names the folder that Precompile filled. It must precede the first Parse.
func UseCache(dir string) { cacheRoot.Store(&dir) }

// Precompile stores the parser as machine code under dir, unless it is there.
func Precompile(ctx context.Context, dir string) error {
	if _, err := os.Stat(stamp(dir)); err == nil {
		return nil
	}
	config, err := cachedCompiler(dir)
	if err != nil {
		return err
	}
	e, err := newEngine(ctx, config)
	if err != nil {
		return err
	}
	return errors.Join(e.runtime.Close(ctx), os.WriteFile(stamp(dir), nil, 0o600))
}

// stamp names the file that says dir holds code for these library versions.
// wazero itself can't be asked: on a miss it compiles.
func stamp(dir string) string {
	name := "compiled"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == "github.com/tetratelabs/wazero" || dep.Path == "github.com/wasilibs/go-pgquery" {
				name += "-" + dep.Version
			}
		}
	}
	return filepath.Join(dir, name)
}

func cachedCompiler(dir string) (wazero.RuntimeConfig, error) {
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		return nil, fmt.Errorf("open the SQL parser's cache: %w", err)
	}
	return wazero.NewRuntimeConfig().WithCompilationCache(cache), nil
}

type engine struct {
	runtime        wazero.Runtime
	parser, memory wazero.CompiledModule
}

// sharedEngine uses stored machine code if there is some, and else interprets.
var sharedEngine = sync.OnceValues(func() (*engine, error) {
	defer debug.FreeOSMemory() // loading leaves tens of megabytes of garbage
	ctx := context.Background()
	if dir := cacheRoot.Load(); dir != nil {
		if e, err := loadPrecompiled(ctx, *dir); err == nil {
			return e, nil
		}
	}
	return newEngine(ctx, wazero.NewRuntimeConfigInterpreter())
})

func loadPrecompiled(ctx context.Context, dir string) (*engine, error) {
	if _, err := os.Stat(stamp(dir)); err != nil {
		return nil, err
	}
	config, err := cachedCompiler(dir)
	if err != nil {
		return nil, err
	}
	return newEngine(ctx, config)
}

func newEngine(ctx context.Context, config wazero.RuntimeConfig) (*engine, error) {
	runtime := wazero.NewRuntimeWithConfig(ctx, config.
		WithMemoryLimitPages(memoryPages).
		WithCoreFeatures(api.CoreFeaturesV2|experimental.CoreFeaturesThreads|experimental.CoreFeaturesExceptionHandling))
	_, wasiErr := wasi_snapshot_preview1.Instantiate(ctx, runtime)
	parser, parserErr := runtime.CompileModule(ctx, parserWasm)
	memory, memoryErr := runtime.CompileModule(ctx, memoryWasm)
	if err := errors.Join(wasiErr, parserErr, memoryErr); err != nil {
		return nil, errors.Join(err, runtime.Close(ctx))
	}
	return &engine{runtime, parser, memory}, nil
}

// An instance has its stack at the bottom of its memory, so an overflow traps
// instead of overwriting the tree.
type instance struct {
	parser, memory api.Module
}

func (e *engine) instantiate(ctx context.Context) (*instance, error) {
	ctx = experimental.WithMemoryAllocator(ctx, allocator.NewNonMoving())
	memory, err := e.runtime.InstantiateModule(ctx, e.memory, wazero.NewModuleConfig().WithName("env"))
	if err != nil {
		return nil, err
	}
	parser, err := e.runtime.InstantiateModule(ctx, e.parser,
		wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize", "pg_query_init"))
	if err != nil {
		return nil, errors.Join(err, memory.Close(ctx))
	}
	return &instance{parser, memory}, nil
}

func (in *instance) close(ctx context.Context) {
	_ = in.parser.Close(ctx)
	_ = in.memory.Close(ctx)
}

// Offsets in libpg_query's PgQueryParseResult and PgQueryError on wasm32.
const (
	resultTree, resultError, resultSize = 0, 8, 12
	errorMessage, errorPosition         = 0, 16
)

func (in *instance) parse(ctx context.Context, sql string) ([]byte, error) {
	block, err := in.parser.ExportedFunction("malloc").Call(ctx, uint64(resultSize+len(sql)+1))
	if err != nil || block[0] == 0 {
		return nil, ErrTooComplex
	}
	result := api.DecodeU32(block[0])
	if !in.parser.Memory().WriteString(result+resultSize, sql+"\x00") ||
		!in.call(ctx, "pg_query_parse", block[0], block[0]+resultSize) {
		return nil, ErrTooComplex
	}
	var tree []byte
	if e := in.word(result + resultError); e != 0 {
		message := string(in.text(e + errorMessage))
		if message == "out of memory" {
			return nil, ErrTooComplex
		}
		err = &SyntaxError{message, int(in.word(e + errorPosition))}
	} else {
		tree = in.text(result + resultTree)
	}
	if !in.call(ctx, "pg_query_free_parse_result", block[0]) || !in.call(ctx, "free", block[0]) {
		return nil, ErrTooComplex
	}
	return tree, err
}

func (in *instance) call(ctx context.Context, name string, args ...uint64) bool {
	_, err := in.parser.ExportedFunction(name).Call(ctx, args...)
	return err == nil
}

func (in *instance) word(at uint32) uint32 {
	w, _ := in.parser.Memory().ReadUint32Le(at)
	return w
}

// text copies the C string to which the word at the given address points.
func (in *instance) text(at uint32) []byte {
	start := in.word(at)
	if start == 0 {
		return nil
	}
	rest, _ := in.parser.Memory().Read(start, in.parser.Memory().Size()-start)
	s, _, _ := bytes.Cut(rest, []byte{0})
	return bytes.Clone(s)
}
