package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/image"

	"github.com/dbtbox/dbtbox/images"
)

// quotedLines is how much of a failed step's output its error quotes.
const quotedLines = 12

// HasImage reports whether the engine holds the image.
func (e *Engine) HasImage(ctx context.Context, tag string) (bool, error) {
	_, err := e.client.ImageInspect(ctx, tag)
	switch {
	case cerrdefs.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("look for the image %s: %w", tag, classify(err))
	}
	return true, nil
}

// Build builds the recipe's image and tags it recipe.Tag(), reusing the layers that the engine has.
// It hands each line of the build's output to progress, which may be nil.
func (e *Engine) Build(ctx context.Context, recipe images.Recipe, progress func(line string)) error {
	if progress == nil {
		progress = func(string) {}
	}
	// Taken before the base is settled: either default base gives the default image.
	tag := recipe.Tag()

	buildContext, err := recipe.Context()
	if err != nil {
		return err
	}
	defer buildContext.Close()
	if recipe.Base, err = e.obtainBase(ctx, recipe.Base, progress); err != nil {
		return err
	}

	resp, err := e.client.ImageBuild(ctx, buildContext, build.ImageBuildOptions{
		Version:   build.BuilderV1,
		Tags:      []string{tag},
		BuildArgs: recipe.BuildArgs(),
		// The engine may have no bridge, and a proxy or an index may listen on the host's loopback.
		NetworkMode: "host",
		Remove:      true,
		ForceRemove: true,
	})
	if err == nil {
		defer resp.Body.Close()
		err = follow(resp.Body, progress)
	}
	if err != nil {
		return fmt.Errorf("build the image %s: %w", tag, err)
	}
	return nil
}

// obtainBase returns the name of the base image, which it pulls if the engine lacks it.
func (e *Engine) obtainBase(ctx context.Context, base string, progress func(string)) (string, error) {
	if base == "" {
		if ok, err := e.HasImage(ctx, images.LocalBase); ok || err != nil {
			return images.LocalBase, err
		}
		base = images.DefaultBase
	}
	if ok, err := e.HasImage(ctx, base); ok || err != nil {
		return base, err
	}

	progress("Pulling " + base)
	body, err := e.client.ImagePull(ctx, base, image.PullOptions{})
	if err == nil {
		defer body.Close()
		err = follow(body, progress)
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if err != nil {
		return "", fmt.Errorf("the base image %s could not be pulled (%w): if it needs a login, `docker pull` it first; "+
			"otherwise name another in the setting image.base, or run `make setup` in a checkout, which makes one without a registry",
			base, err)
	}
	return base, nil
}

// follow reads the messages of a build or a pull to their end. The engine answers 200 before it
// starts work, so a failure is one of these messages.
func follow(messages io.Reader, progress func(string)) error {
	var (
		step    []string // what the current step has printed
		partial string   // the engine's chunks do not end where lines do
	)
	for dec := json.NewDecoder(messages); ; {
		var msg struct {
			Stream      string
			ErrorDetail *struct{ Message string }
		}
		if err := dec.Decode(&msg); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}

		lines := strings.Split(partial+msg.Stream, "\n")
		if msg.ErrorDetail == nil {
			partial, lines = lines[len(lines)-1], lines[:len(lines)-1]
		}
		for _, line := range lines {
			if line = plain(line); line == "" || isBookkeeping(line) {
				continue
			}
			progress(line)
			if strings.HasPrefix(line, "Step ") {
				step = nil
			} else {
				step = append(step[max(0, len(step)+1-quotedLines):], line)
			}
		}
		if msg.ErrorDetail != nil {
			return errors.New(strings.Join(append([]string{plain(msg.ErrorDetail.Message)}, step...), "\n  "))
		}
	}
}

// isBookkeeping reports whether the line is the builder's note of a layer's or a container's id.
func isBookkeeping(line string) bool {
	return strings.HasPrefix(line, " ---> ") || strings.HasPrefix(line, "Removing intermediate container ")
}

// builderColours are what the builder wraps a step's standard error in.
var builderColours = strings.NewReplacer("\x1b[91m", "", "\x1b[0m", "")

// plain makes a line safe for a terminal: a package's installer can print anything.
func plain(line string) string {
	return strings.TrimRight(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, builderColours.Replace(line)), " ")
}
