package wire

import (
	"slices"
	"strings"
	"testing"
)

// split feeds a stream to a splitter in pieces of one size.
func split(s Splitter, stream string, size int) (frames []string, rest string) {
	for piece := range slices.Chunk([]byte(stream), size) {
		for len(piece) > 0 {
			n := s.End(piece)
			if n < 0 {
				rest += string(piece)
				break
			}
			frames, rest, piece = append(frames, rest+string(piece[:n])), "", piece[n:]
		}
	}
	return frames, rest
}

func events(stream string, size int) (list []SSE) {
	frames, _ := split(&Events{}, stream, size)
	for _, frame := range frames {
		if e := ParseSSE(frame); e != (SSE{}) {
			list = append(list, e)
		}
	}
	return list
}

func TestEventsEndByTheirSyntax(t *testing.T) {
	const stream = "\ufeffid: 1\ndata:\n\n: comment\n\nevent: message\nretry: 5\ndata: a\ndata:  b\n\ndata: cut\n"
	want := []SSE{{ID: "1"}, {Name: "message", Retry: "5", Data: "a\n b"}}
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		for size := 1; size < 20; size++ {
			if got := events(strings.ReplaceAll(stream, "\n", ending), size); !slices.Equal(got, want) {
				t.Fatalf("ending %q in pieces of %d: %q", ending, size, got)
			}
		}
	}
	if got := events("data: a\n\rdata: b\r\n\n", 100); !slices.Equal(got, []SSE{{Data: "a"}, {Data: "b"}}) {
		t.Errorf("mixed endings: %q", got)
	}
	if got := events(want[1].String(), 3); !slices.Equal(got, want[1:]) {
		t.Errorf("an event that was framed reads back as %q", got)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add("data: a\r\n\r\ndata: b\r\rid: 1\n\n\n:c\r\n", uint8(1))
	f.Add("data: "+strings.Repeat("x", 1200)+"\r\n\ndata\n\r", uint8(200))
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		if frames, rest := split(&Events{}, stream, int(size)+1); strings.Join(frames, "")+rest != stream {
			t.Fatalf("bytes were lost: %q + %q", frames, rest)
		}
		var want []SSE
		block := ""
		for line := range strings.Lines(unixLines(stream)) {
			block += line
			if line != "\n" {
				continue
			}
			if e := ParseSSE(block); e != (SSE{}) {
				want = append(want, e)
			}
			block = ""
		}
		if got := events(stream, int(size)+1); !slices.Equal(got, want) {
			t.Fatalf("in pieces %q, line by line %q", got, want)
		}
	})
}

func FuzzLines(f *testing.F) {
	f.Add("a\r\n\n\xff\nrest", uint8(2))
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		frames, rest := split(Lines{}, stream, int(size)+1)
		if want := strings.SplitAfter(stream, "\n"); !slices.Equal(append(frames, rest), want) {
			t.Fatalf("got %q + %q, want %q", frames, rest, want)
		}
	})
}
