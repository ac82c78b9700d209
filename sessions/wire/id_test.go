package wire

import "testing"

func TestLargeIDs(t *testing.T) {
	for id, want := range map[ID]bool{
		"7": false, "9007199254740991": false, "-9007199254740991": false, `"9007199254740993"`: false, "0.9007199254740993": false,
		"9007199254740992": true, "-9007199254740993": true, "18446744073709551616": true,
	} {
		if id.IsLarge() != want {
			t.Errorf("%s: want %v", id, want)
		}
	}
}
