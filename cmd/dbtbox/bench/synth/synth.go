// Package synth generates dbt projects of any size for benchmarks. It keeps the released names of
// the generator, which is in internal/synth, and nothing in dbtbox uses it.
package synth

import "github.com/dbtbox/dbtbox/internal/synth"

// MinModels is the size of the smallest project.
const MinModels = synth.MinModels

// Write generates a project in dir, with one DuckDB target of the given name.
func Write(dir string, models int, target string) error { return synth.Write(dir, models, target) }

// Leaf names a model that nothing reads.
func Leaf(models int) string { return synth.Leaf(models) }

// Mid names a model with both parents and children.
func Mid(models int) string { return synth.Mid(models) }

// MidFile is the path of [Mid]'s SQL, relative to the project.
func MidFile(models int) string { return synth.MidFile(models) }
