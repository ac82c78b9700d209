// mcp-go's client, as the scorecard runs it: the handshake, then one call of 300 ms, with a 10 s limit on each.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
)

func main() {
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func connect(server string) (*client.Client, error) {
	if !strings.HasPrefix(server, "http") {
		return client.NewStdioMCPClient(server, nil)
	}
	c, err := client.NewStreamableHttpClient(server)
	if err != nil {
		return nil, err
	}
	return c, c.Start(context.Background())
}

func run(server string) error {
	c, err := connect(server)
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var hello mcp.InitializeRequest
	hello.Params.ProtocolVersion = mcp.LATEST_PROTOCOL_VERSION
	hello.Params.ClientInfo = mcp.Implementation{Name: "scorecard", Version: "1"}
	if _, err := c.Initialize(ctx, hello); err != nil {
		return err
	}

	ctx, cancel = context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var call mcp.CallToolRequest
	call.Params.Name, call.Params.Arguments = "sleep_ms", map[string]int{"ms": 300}
	result, err := c.CallTool(ctx, call)
	if err != nil {
		return err
	}
	for _, content := range result.Content {
		if text, ok := content.(mcp.TextContent); ok {
			fmt.Println(text.Text)
		}
	}
	return nil
}
