//go:build !unix

package text

import (
	"io/fs"
	"os"
)

func keepOwner(*os.File, fs.FileInfo) {}
