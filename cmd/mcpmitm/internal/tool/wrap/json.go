package wrap

import (
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// parseJSON reads JSON with comments and trailing commas.
func (c *config) parseJSON() error {
	root, err := hujson.Parse([]byte(c.text + "\n")) // the parser wants a line break after a last comment
	if err != nil {
		return fmt.Errorf("%s is not valid JSON: %s", c.path, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	for _, m := range jsonMembers(root) {
		switch jsonValue(m.Name).text {
		case "mcpServers", "servers":
			c.addJSONServers(m.Value, "")
		case "mcp": // VS Code's settings.json
			for _, m := range jsonMembers(m.Value) {
				if jsonValue(m.Name).text == "servers" {
					c.addJSONServers(m.Value, "")
				}
			}
		case "projects": // Claude Code's .claude.json
			for _, project := range jsonMembers(m.Value) {
				for _, m := range jsonMembers(project.Value) {
					if jsonValue(m.Name).text == "mcpServers" {
						c.addJSONServers(m.Value, jsonValue(project.Name).text)
					}
				}
			}
		}
	}
	return nil
}

func (c *config) addJSONServers(servers hujson.Value, project string) {
	for _, server := range jsonMembers(servers) {
		e := &entry{name: jsonValue(server.Name).text, project: project, members: jsonValue(server.Value).fields}
		c.entries = append(c.entries, e)
	}
}

func jsonMembers(v hujson.Value) []hujson.ObjectMember {
	if object, ok := v.Value.(*hujson.Object); ok {
		return object.Members
	}
	return nil
}

func jsonValue(v hujson.Value) value {
	result := value{span: span{v.StartOffset, v.EndOffset}}
	switch v := v.Value.(type) {
	case hujson.Literal:
		result.isString = v.Kind() == '"'
		if result.isString {
			result.text = v.String()
		}
	case *hujson.Object:
		after := 0
		for _, m := range v.Members {
			key := jsonValue(m.Name)
			field := &member{value: jsonValue(m.Value), key: key.text, keySpan: key.span, begin: key.start, after: after}
			result.fields = append(result.fields, field)
			after = m.Value.EndOffset
		}
	case *hujson.Array:
		for _, item := range v.Elements {
			result.items = append(result.items, jsonValue(item))
		}
	}
	return result
}
