package containers

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/go-archive"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"
)

//go:embed recipes
var recipeFiles embed.FS

// recipe builds a stand-in image from a folder of recipes: fetch.sh gathers
// files on the host, then the Dockerfile lays them out with no network.
type recipe struct {
	files         fs.FS // has the folder recipes/name
	name, version string
	tool          string // what fetch.sh runs
	toolSource    string // where to get it
	base          *recipe
}

var baseRecipe = recipe{recipeFiles, "base", "bookworm", "mmdebstrap", "the Debian package mmdebstrap", nil}

func rocketMQImages(version string) imageSource {
	return imageSource{"apache/rocketmq:" + version, recipe{recipeFiles, "rocketmq", version, "mvn", "Apache Maven, the Debian package maven", &baseRecipe}}
}

func mySQLImages(version string) imageSource {
	return imageSource{"mysql:" + version, recipe{recipeFiles, "mysql", version, "micromamba", "the conda-forge package micromamba", &baseRecipe}}
}

// tag changes with any file of the recipe or of its base. The host in the name
// keeps the engine from ever looking for a stand-in on a public registry.
func (r recipe) tag() string {
	sum := sha256.New()
	if r.base != nil {
		fmt.Fprintln(sum, r.base.tag())
	}
	names, _ := fs.Glob(r.files, path.Join("recipes", r.name, "*"))
	for _, name := range names {
		content, _ := fs.ReadFile(r.files, name)
		fmt.Fprintf(sum, "%q %q\n", name, content)
	}
	return fmt.Sprintf("localhost/checkback-%s:%s-%.6x", r.name, r.version, sum.Sum(nil))
}

// checkTools names every program that the recipe needs and this host lacks.
func (r recipe) checkTools() error {
	var missing []error
	for step := &r; step != nil; step = step.base {
		if _, err := exec.LookPath(step.tool); err != nil {
			missing = append(missing, fmt.Errorf("%s is not on PATH: install %s", step.tool, step.toolSource))
		}
	}
	return errors.Join(missing...)
}

// build makes the recipe's image unless it exists. Builds of one recipe take
// turns, across processes too, because they share the tool's download cache.
func (e *engine) build(ctx context.Context, r recipe) error {
	if e.has(ctx, r.tag()) {
		return nil
	}
	if err := r.checkTools(); err != nil {
		return err
	}
	dir, release, err := r.workspace(ctx)
	if err != nil {
		return err
	}
	defer release()
	if e.has(ctx, r.tag()) {
		return nil
	}
	args := map[string]*string{"VERSION": &r.version}
	parts, partsCtx := errgroup.WithContext(ctx)
	if r.base != nil {
		args["BASE"] = new(r.base.tag())
		parts.Go(func() error { return e.build(partsCtx, *r.base) })
	}
	parts.Go(func() error { return r.fetch(partsCtx, dir) })
	if err := parts.Wait(); err != nil {
		return err
	}
	return e.assemble(ctx, dir, r.tag(), args)
}

// workspace waits for the recipe's lock and returns an empty folder.
func (r recipe) workspace(ctx context.Context) (dir string, release func(), err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	root := filepath.Join(cache, "checkback", "build-"+r.name)
	if err := os.MkdirAll(filepath.Dir(root), 0o700); err != nil {
		return "", nil, err
	}
	lock := flock.New(root + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", nil, fmt.Errorf("wait for another build: %w", err)
	}
	// Removing root also removes what a killed build left.
	release = func() {
		_ = os.RemoveAll(root)
		_ = lock.Unlock()
	}
	if err = os.MkdirAll(root, 0o700); err == nil {
		dir, err = os.MkdirTemp(root, "")
	}
	if err != nil {
		release()
	}
	return dir, release, err
}

func (r recipe) fetch(ctx context.Context, dir string) error {
	files, err := fs.Sub(r.files, path.Join("recipes", r.name))
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "sh", "fetch.sh")
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "VERSION="+r.version)
	cmd.WaitDelay = 10 * time.Second
	cancelWithChildren(cmd)
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("%s could not fetch %s %s (%w):\n%s", r.tool, r.name, r.version, err, lastLines(string(output)))
	}
	return nil
}

func (e *engine) assemble(ctx context.Context, dir, tag string, args map[string]*string) error {
	folder, err := archive.TarWithOptions(dir, &archive.TarOptions{})
	if err != nil {
		return err
	}
	defer folder.Close()
	result, err := e.ImageBuild(ctx, folder, client.ImageBuildOptions{
		Tags: []string{tag}, BuildArgs: args, NetworkMode: "none", Remove: true, ForceRemove: true,
	})
	if err != nil {
		return fmt.Errorf("build %s: %w", tag, err)
	}
	defer result.Body.Close()
	var output strings.Builder
	if err := followJob(result.Body, func(text string) { output.WriteString(text) }); err != nil {
		return fmt.Errorf("build %s: %w\n%s", tag, err, lastLines(output.String()))
	}
	return nil
}

// followJob reads the engine's reports on a pull or a build to their end, where
// a failure comes as one more report.
func followJob(reports io.Reader, each func(output string)) error {
	decoder := json.NewDecoder(reports)
	for {
		var report jsonstream.Message
		switch err := decoder.Decode(&report); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case report.Error != nil:
			return errors.New(report.Error.Message)
		}
		each(report.Stream)
	}
}
