package containers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
)

const imagesVariable = "CHECKBACK_IMAGES"

// How long a registry may stay silent.
const (
	quickAnswer = 5 * time.Second // before its first word, when a stand-in can be built instead
	pullStall   = time.Minute     // otherwise
)

// imageChoice is the value of CHECKBACK_IMAGES.
type imageChoice string

const (
	eitherImage   imageChoice = ""
	officialImage imageChoice = "official"
	localImage    imageChoice = "local"
)

func chosenImages() (imageChoice, error) {
	value := os.Getenv(imagesVariable)
	switch choice := imageChoice(strings.ToLower(strings.TrimSpace(value))); choice {
	case eitherImage, officialImage, localImage:
		return choice, nil
	}
	return "", fmt.Errorf("%s is %q: set it to official or local, or leave it unset", imagesVariable, value)
}

// imageSource is the two ways to get one server.
type imageSource struct {
	official string
	standIn  recipe
}

// obtain returns the name of an image that the engine now has. Left to choose,
// it prefers one that is already there, so only a first run asks a registry.
func (e *engine) obtain(ctx context.Context, source imageSource, choice imageChoice, progress func(string)) (string, error) {
	// testcontainers adds this prefix, a mirror of Docker Hub, when it starts the image.
	official := path.Join(testcontainers.ReadConfig().Config.HubImageNamePrefix, source.official)
	if choice != localImage && e.has(ctx, official) {
		return source.official, nil
	}
	if choice != officialImage && e.has(ctx, source.standIn.tag()) {
		return source.standIn.tag(), nil
	}
	var pullErr error
	if choice != localImage {
		patience := pullStall
		if choice == eitherImage && source.standIn.checkTools() == nil {
			patience = quickAnswer
		}
		progress("pulling " + official)
		if pullErr = e.pull(ctx, official, patience); pullErr == nil {
			return source.official, nil
		}
		pullErr = fmt.Errorf("pull %s: %w", official, pullErr)
		if choice == officialImage || ctx.Err() != nil {
			return "", pullErr
		}
		progress(pullErr.Error())
	}
	progress(fmt.Sprintf("building a stand-in for %s; later runs reuse it", source.official))
	if err := e.build(ctx, source.standIn); err != nil {
		return "", errors.Join(pullErr, fmt.Errorf("build a stand-in for %s: %w", source.official, err))
	}
	return source.standIn.tag(), nil
}

func (e *engine) has(ctx context.Context, image string) bool {
	_, err := e.ImageInspect(ctx, image)
	return err == nil
}

var errSilentRegistry = errors.New("the registry did not answer in time")

// pull tries once, where testcontainers would retry for a quarter of an hour.
func (e *engine) pull(ctx context.Context, image string, patience time.Duration) (err error) {
	var opts client.ImagePullOptions
	if _, auth, err := testcontainers.DockerImageAuth(ctx, image); err == nil {
		opts.RegistryAuth, _ = authconfig.Encode(auth)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(errSilentRegistry) })
	defer silence.Stop()
	defer func() {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	response, err := e.ImagePull(ctx, image, opts)
	if err != nil {
		return err
	}
	defer response.Close()
	return followJob(response, func(string) { silence.Reset(pullStall) })
}
