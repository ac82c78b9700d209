package call

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestResultsArePrinted(t *testing.T) {
	const text = `{"content":[{"type":"text","text":"a\tb\r\n\u001b[2Jc\n"}], "z":9007199254740993,"a":1}`
	for _, c := range []struct {
		printer      Printer
		result, want string
	}{
		{Printer{}, text, "a\tb\r\n\x1b[2Jc\n"},
		{Printer{Terminal: true}, text, "a\tb\n\\x1b[2Jc\n"},
		{Printer{JSON: true}, text, text + "\n"},
		{Printer{}, `{"content":[],"structuredContent":{"n":1.10}}`, "{\n  \"n\": 1.10\n}\n"},
		{Printer{}, `{"content":[{"type":"audio","mimeType":"audio/wav","data":"AAE="},{"type":"resource_link","uri":"u:\n"}]}`,
			"[audio: audio/wav, 2 bytes]\n[link: u:\\n]\n"},
		{Printer{}, `{"contents":[{"uri":"u","text":"t"},{"uri":"u","blob":"!"}]}`, "t\n[blob: u, not base64]\n"},
		{Printer{}, `{"messages":[{"role":"user","content":{"type":"text","text":"t"}}]}`, "user: t\n"},
	} {
		var out strings.Builder
		c.printer.Out = &out
		if err := c.printer.Print(Answer{Result: c.result}); err != nil || out.String() != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.result, &out, err, c.want)
		}
	}
}

func TestFilesAreSavedUnderOurNamesAndReplaceNothing(t *testing.T) {
	parent := t.TempDir()
	folder := filepath.Join(parent, "out")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	p := Printer{Out: &strings.Builder{}, Folder: folder}
	for range 2 {
		err := p.Print(Answer{Result: `{"content":[{"type":"image","mimeType":"image/png","data":"aGk="},` +
			`{"type":"resource","resource":{"uri":"file:///../x.sh","mimeType":"../../x.sh","blob":"aGk"}}]}`})
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"image-1.png", "image-2.png", "blob-1.bin", "blob-2.bin"} {
		if content, err := os.ReadFile(filepath.Join(folder, name)); string(content) != "hi" {
			t.Errorf("%s: got %q, %v", name, content, err)
		}
	}
	if beside, _ := os.ReadDir(parent); len(beside) != 1 {
		t.Errorf("beside the folder are %v", beside)
	}
}
