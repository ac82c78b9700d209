// Copier is the baseline for stdio: it runs the command after "--" and only copies bytes to and from it.
package main

import (
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
)

func main() {
	runtime.GOMAXPROCS(max(4, runtime.GOMAXPROCS(0))) // as the proxy does, or blocked threads would slow the baseline down
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		log.Fatal(err)
	}
	go func() {
		defer in.Close()
		pass(in, os.Stdin)
	}()
	pass(os.Stdout, out)
	if err := cmd.Wait(); err != nil {
		log.Fatal(err)
	}
}

// pass reads a whole pipe's worth at a time. The wrappers keep the kernel from splicing, which would skip this process.
func pass(w io.Writer, r io.Reader) {
	if _, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, make([]byte, 64<<10)); err != nil {
		log.Fatal(err)
	}
}
