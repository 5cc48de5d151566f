package routing

import (
	"embed"

	"github.com/usher/usher/internal/cache"
)

//go:generate go test -run Pretrained -update

// pretrainedFiles are the cache's files for the built-in team, so that a first start need not train its router.
// Like any file of the cache, each is used only for the very examples that it was made from.
//
//go:embed pretrained
var pretrainedFiles embed.FS

func pretrained(kind string) cache.Entry {
	data, _ := pretrainedFiles.ReadFile("pretrained/" + kind + ".bin") // not every kind has one
	return data
}
