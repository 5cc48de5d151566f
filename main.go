// Usher shows each message to the right specialist.
package main

import (
	"os"

	"github.com/usher/usher/cmd"
)

func main() { os.Exit(cmd.Main()) }
