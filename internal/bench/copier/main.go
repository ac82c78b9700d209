// Copier is the baseline for stdio: it runs the command after "--" and only copies bytes to and from it.
package main

import (
	"io"
	"log"
	"os"
	"os/exec"
)

func main() {
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	// Hidden behind interfaces, the files cannot be handed to the child or spliced: the bytes pass through this process.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = struct{ io.Reader }{os.Stdin}, struct{ io.Writer }{os.Stdout}, os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
}
