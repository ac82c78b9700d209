package change

// Pair matches old and new items that have the same key, in their order, by each kind of key in turn. An empty key matches
// nothing. It returns the index of each old item's partner, or -1, and the new items that are left over. Its time is linear.
func Pair[T any](olds, news []T, keys ...func(T) string) (partners []int, added []T) {
	partners = make([]int, len(olds))
	for i := range partners {
		partners[i] = -1
	}
	taken := make([]bool, len(news))
	left := min(len(olds), len(news))
	for _, key := range keys {
		if left == 0 {
			break
		}
		waiting := map[string][]int{}
		for j, item := range news {
			if !taken[j] {
				k := key(item)
				waiting[k] = append(waiting[k], j)
			}
		}
		delete(waiting, "")
		for i, item := range olds {
			if partners[i] >= 0 {
				continue
			}
			k := key(item)
			if queue := waiting[k]; len(queue) > 0 {
				partners[i], waiting[k] = queue[0], queue[1:]
				taken[queue[0]] = true
				left--
			}
		}
	}
	for j, item := range news {
		if !taken[j] {
			added = append(added, item)
		}
	}
	return partners, added
}
