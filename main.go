// Usher shows each message to the right specialist.
package main

import (
	"os"

	"github.com/usher/usher/internal/cli"
)

func main() { os.Exit(cli.Main()) }
