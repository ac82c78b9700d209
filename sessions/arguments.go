package sessions

import (
	"hash/fnv"
	"io"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// What is read of a call's arguments. Calls that differ only beyond it are alike.
const (
	maxArgumentValues = 256
	maxArgumentDepth  = 16
)

// argumentSet has a hash for each plain value in a call's arguments, with its path. It is sorted. It overlooks what agents do
// to arguments on the way: they reorder members, drop nulls, and turn strings into the numbers, booleans or JSON that they spell.
type argumentSet []uint64

func readArguments(raw string) argumentSet {
	var set argumentSet
	set.add("", gjson.Parse(raw), 0)
	slices.Sort(set)
	return set
}

func (set *argumentSet) add(path string, value gjson.Result, depth int) {
	if value.Type == gjson.String && wire.Scan(value.Str, nil) == nil {
		value = gjson.Parse(value.Str)
	}
	switch {
	case value.Type == gjson.Null:
	case value.Type == gjson.JSON && depth < maxArgumentDepth:
		value.ForEach(func(key, member gjson.Result) bool {
			set.add(path+"/"+key.String(), member, depth+1)
			return len(*set) < maxArgumentValues
		})
	case value.Type == gjson.Number:
		*set = append(*set, hash(path+"="+strconv.FormatFloat(value.Num, 'g', -1, 64)))
	default:
		*set = append(*set, hash(path+"="+value.String()))
	}
}

// notIn counts the values that the other set lacks.
func (set argumentSet) notIn(other argumentSet) int {
	count := 0
	for _, value := range set {
		if _, found := slices.BinarySearch(other, value); !found {
			count++
		}
	}
	return count
}

func hash(text string) uint64 {
	h := fnv.New64a()
	_, _ = io.WriteString(h, text)
	return h.Sum64()
}
