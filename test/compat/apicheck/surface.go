package main

import (
	"encoding/json"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
)

// A surface has, by import path, the packages of a module that another module can import.
type surface map[string]public

// public is what a package offers.
type public struct {
	names     []string // top-level names and methods, but no fields: a released struct may gain some
	auxiliary bool     // it is under test or examples
}

func surfaceOf(dir string) (surface, error) {
	listing, err := output(dir, "go", "list", "-export", "-json=ImportPath,Name,Export,GoFiles,Module", "./...")
	if err != nil {
		return nil, err
	}
	s := surface{}
	for decoder := json.NewDecoder(strings.NewReader(listing)); decoder.More(); {
		var p struct {
			ImportPath, Name, Export string
			GoFiles                  []string
			Module                   struct{ Path string }
		}
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		folders := strings.Split(strings.TrimPrefix(p.ImportPath, p.Module.Path+"/"), "/")
		if p.Name == "main" || len(p.GoFiles) == 0 || slices.Contains(folders, "internal") {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(p.Export) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(p.ImportPath)
		if err != nil {
			return nil, err
		}
		s[p.ImportPath] = public{names: exported(pkg), auxiliary: folders[0] == "test" || folders[0] == "examples"}
	}
	return s, nil
}

// exported lists pkg's exported names and its exported types' methods, promoted ones included.
func exported(pkg *types.Package) (names []string) {
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		names = append(names, name)
		declared, ok := pkg.Scope().Lookup(name).(*types.TypeName)
		if !ok {
			continue
		}
		receiver := declared.Type()
		if !types.IsInterface(receiver) {
			receiver = types.NewPointer(receiver)
		}
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				names = append(names, name+"."+method.Obj().Name())
			}
		}
	}
	return names
}
