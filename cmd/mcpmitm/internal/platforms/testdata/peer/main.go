//go:build windows

// Peer plays the Windows programs that the tests need. Its first argument chooses one.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/windows"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
)

func main() {
	var err error
	switch os.Args[1] {
	case "arguments":
		err = json.NewEncoder(os.Stdout).Encode(os.Args[2:])
	case "shell": // as the gauntlet runs the --server that an audit prints
		line := procgroup.ShellLine(os.Args[2:])
		cmd := procgroup.Command(context.Background(), "", procgroup.Shell(line)...)
		cmd.Stdout = os.Stdout
		err = cmd.Run()
	case "leave": // a child behind, whose hold on the output keeps a proxy waiting until it has ended the child
		child := exec.Command(os.Args[0], "sleep")
		child.Stdout = os.Stdout
		err = child.Start()
	case "detach": // a child from the job, which Windows refuses unless the job allows it
		child := exec.Command(os.Args[0], "nothing")
		child.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_BREAKAWAY_FROM_JOB}
		err = child.Run()
	case "sleep":
		time.Sleep(10 * time.Minute)
	case "serve":
		err = serve()
	}
	if err != nil {
		log.Fatal(err)
	}
}

const tools = `{"tools":[{"name":"say","annotations":{"readOnlyHint":true},` +
	`"inputSchema":{"type":"object","properties":{"word":{"type":"string"}},"required":["word"]}}]}`

// serve is a server whose tool gives its argument to cmd.exe.
func serve() error {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments struct{ Word string } }
		}
		_ = json.Unmarshal(lines.Bytes(), &request) // a word of another type stays empty
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch request.Method {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"peer","version":"1"}}`
		case "ping":
			answer = `"result":{}`
		case "tools/list":
			answer = `"result":` + tools
		case "tools/call":
			say(request.Params.Arguments.Word)
			answer = `"result":{"content":[]}`
		}
		if request.ID != nil {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.ID, answer)
		}
	}
	return lines.Err()
}

// say passes on only a word that holds the marker after &&, since each start of cmd.exe is slow under Wine.
func say(word string) {
	if strings.Contains(word, "&&mcpmitm-marker") {
		_ = exec.Command("cmd", "/c", "echo "+word).Run()
	}
}
