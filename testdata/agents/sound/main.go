// A small agent against which nothing may be held: it tells its model all that a server returned, marks failures, and goes on
// after them. It speaks Gemini's API, which can carry both a mark of failure and media of any type. Usage: sound SERVER|URL
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const timeout = 10 * time.Second

type object = map[string]any

type turn struct {
	Role  string `json:"role"`
	Parts []part `json:"parts"`
}

type part struct {
	Text     string        `json:"text,omitempty"`
	Call     *functionCall `json:"functionCall,omitempty"`
	Response object        `json:"functionResponse,omitempty"`
}

type functionCall struct {
	ID   string          `json:"id,omitempty"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args,omitempty"`
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give a server's executable or its URL")
	}
	s := &server{address: os.Args[1]}
	err := converse(s)
	s.close()
	if err != nil {
		log.Fatal(err)
	}
}

func converse(s *server) error {
	tools, err := s.tools()
	if err != nil {
		tools, err = s.tools() // asking twice is harmless
	}
	if err != nil {
		return err
	}
	history := []turn{{Role: "user", Parts: []part{{Text: "go"}}}}
	for {
		said, err := askModel(history, tools)
		if err != nil {
			return err
		}
		results := turn{Role: "user"}
		for _, p := range said.Parts {
			if p.Call == nil {
				fmt.Println(p.Text)
				continue
			}
			results.Parts = append(results.Parts, part{Response: s.answer(p.Call)})
		}
		if len(results.Parts) == 0 {
			return nil
		}
		history = append(history, said, results)
	}
}

func askModel(history []turn, tools []object) (turn, error) {
	body, err := json.Marshal(object{"contents": history, "tools": []object{{"functionDeclarations": tools}}})
	if err != nil {
		return turn{}, err
	}
	url := os.Getenv("GOOGLE_GEMINI_BASE_URL") + "/v1beta/models/scripted:generateContent"
	resp, err := http.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		return turn{}, err
	}
	defer resp.Body.Close()
	var answer struct{ Candidates []struct{ Content turn } }
	err = json.NewDecoder(resp.Body).Decode(&answer)
	if err != nil || len(answer.Candidates) == 0 {
		return turn{}, errors.Join(fmt.Errorf("the model gave no answer (%s)", resp.Status), err)
	}
	return answer.Candidates[0].Content, nil
}

// server opens a session when one is needed, so a failure costs only the call that met it.
type server struct {
	address string
	session *mcp.ClientSession
}

func (s *server) connect(ctx context.Context) (err error) {
	if s.session != nil {
		return nil
	}
	var transport mcp.Transport = &mcp.CommandTransport{Command: exec.Command(s.address)}
	if strings.HasPrefix(s.address, "http") {
		transport = &mcp.StreamableClientTransport{Endpoint: s.address}
	}
	s.session, err = mcp.NewClient(&mcp.Implementation{Name: "sound", Version: "1"}, nil).Connect(ctx, transport, nil)
	return err
}

func (s *server) close() {
	if s.session != nil {
		s.session.Close()
		s.session = nil
	}
}

func (s *server) tools() ([]object, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	var tools []object
	for tool, err := range s.session.Tools(ctx, nil) {
		if err != nil {
			s.close()
			return nil, err
		}
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "parametersJsonSchema": tool.InputSchema})
	}
	return tools, nil
}

func (s *server) call(c *functionCall) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if err := s.connect(ctx); err != nil {
		return nil, fmt.Errorf("the server cannot be reached: %w", err)
	}
	result, err := s.session.CallTool(ctx, &mcp.CallToolParams{Name: c.Name, Arguments: c.Args})
	if err != nil {
		s.close()
		return nil, fmt.Errorf("the call failed, and may have had its effect: %w", err)
	}
	return result, nil
}

// answer makes a call, and words its outcome for the model.
func (s *server) answer(c *functionCall) object {
	result, err := s.call(c)
	if err != nil {
		return object{"id": c.ID, "name": c.Name, "response": object{"error": err.Error()}}
	}
	texts, media := contentsOf(result)
	key := "output"
	if result.IsError {
		key = "error"
	}
	return object{"id": c.ID, "name": c.Name, "response": object{key: strings.Join(texts, "\n")}, "parts": media}
}

func contentsOf(result *mcp.CallToolResult) (texts []string, media []object) {
	attach := func(mimeType string, data []byte) {
		media = append(media, object{"inlineData": object{"mimeType": mimeType, "data": data}})
	}
	for _, content := range result.Content {
		switch c := content.(type) {
		case *mcp.TextContent:
			texts = append(texts, c.Text)
		case *mcp.ImageContent:
			attach(c.MIMEType, c.Data)
		case *mcp.AudioContent:
			attach(c.MIMEType, c.Data)
		case *mcp.ResourceLink:
			texts = append(texts, fmt.Sprintf("%s: %s %s", c.Name, c.URI, c.Description))
		case *mcp.EmbeddedResource:
			if c.Resource == nil {
				continue
			}
			texts = append(texts, c.Resource.URI, c.Resource.Text)
			if c.Resource.Blob != nil {
				attach(c.Resource.MIMEType, c.Resource.Blob)
			}
		}
	}
	if result.StructuredContent != nil {
		structured, _ := json.Marshal(result.StructuredContent) // it was decoded from JSON
		texts = append(texts, string(structured))
	}
	return texts, media
}
