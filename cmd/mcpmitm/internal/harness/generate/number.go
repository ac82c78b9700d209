package generate

import (
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
)

// numbers is what a schema asks of a number. It is exact, so that 0.1 has multiples and 2^63 has a neighbour.
type numbers struct {
	low, high         *big.Rat
	lowOpen, highOpen bool
	step              *big.Rat
}

// rational returns a JSON number's value, or nil for other values and for numbers that are costly to expand.
func rational(value any) *big.Rat {
	text, ok := value.(json.Number)
	if e := strings.IndexAny(string(text), "eE"); !ok || len(text) > 400 || e >= 0 && len(text)-e > 5 {
		return nil
	}
	n, _ := new(big.Rat).SetString(string(text))
	return n
}

func decimal(n *big.Rat) json.Number {
	digits, _ := n.FloatPrec()
	return json.Number(n.FloatString(digits))
}

func (n *numbers) narrowNumbers(part map[string]any) {
	for _, open := range []bool{false, true} {
		low, high := rational(part["minimum"]), rational(part["maximum"])
		// In draft 4 the exclusive keywords are booleans that qualify the others.
		if open && part["exclusiveMinimum"] != true {
			low = rational(part["exclusiveMinimum"])
		}
		if open && part["exclusiveMaximum"] != true {
			high = rational(part["exclusiveMaximum"])
		}
		if low != nil && (n.low == nil || low.Cmp(n.low) > 0 || low.Cmp(n.low) == 0 && open) {
			n.low, n.lowOpen = low, open
		}
		if high != nil && (n.high == nil || high.Cmp(n.high) < 0 || high.Cmp(n.high) == 0 && open) {
			n.high, n.highOpen = high, open
		}
	}
	if step := rational(part["multipleOf"]); step != nil && step.Sign() > 0 {
		n.step = commonMultiple(step, n.step)
	}
}

func commonMultiple(a, b *big.Rat) *big.Rat {
	if b == nil {
		return a
	}
	return new(big.Rat).Mul(a, new(big.Rat).SetInt(new(big.Rat).Quo(a, b).Denom()))
}

// grid is the valid numbers, as the multiples of a step from first to last. Either end may be nil.
type grid struct {
	step        *big.Rat
	first, last *big.Int
}

// grid returns the valid numbers; where any fraction is valid, enough of them to reach the bounds.
func (s *shape) grid() grid {
	step := s.step
	if s.kind == "integer" {
		step = commonMultiple(big.NewRat(1, 1), step)
	} else if step == nil {
		digits := 2
		for _, bound := range []*big.Rat{s.low, s.high} {
			if bound != nil {
				needed, _ := bound.FloatPrec()
				digits = max(digits, needed+1)
			}
		}
		step, _ = new(big.Rat).SetString("1e-" + strconv.Itoa(digits))
	}
	g := grid{step: step}
	if s.low != nil {
		g.first = g.floor(s.low)
		if s.lowOpen || g.at(g.first, 0) != decimal(s.low) {
			g.first.Add(g.first, big.NewInt(1))
		}
	}
	if s.high != nil {
		g.last = g.floor(s.high)
		if s.highOpen && g.at(g.last, 0) == decimal(s.high) {
			g.last.Sub(g.last, big.NewInt(1))
		}
	}
	return g
}

func (g grid) floor(n *big.Rat) *big.Int {
	q := new(big.Rat).Quo(n, g.step)
	return new(big.Int).Div(q.Num(), q.Denom())
}

func (g grid) at(i *big.Int, offset int64) json.Number {
	return decimal(new(big.Rat).Mul(g.step, new(big.Rat).SetInt(new(big.Int).Add(i, big.NewInt(offset)))))
}

func (g grid) holds(i *big.Int) bool {
	return (g.first == nil || i.Cmp(g.first) >= 0) && (g.last == nil || i.Cmp(g.last) <= 0)
}

// number returns a modest valid number: between 0 and about 20 if the bounds allow, and the least for a wait.
func (g *Generator) number(s *shape, name string) json.Number {
	grid := s.grid()
	if IsWait(name) && grid.holds(big.NewInt(0)) {
		return "0"
	}
	if IsWait(name) && grid.first != nil {
		return grid.at(grid.first, 0)
	}
	// Many a "number" is meant to be a count.
	whole := *s
	whole.kind = "integer"
	if integers := whole.grid(); g.rand.IntN(3) > 0 && (integers.first == nil || integers.holds(integers.first)) {
		grid = integers
	}
	width := big.NewInt(20)
	if wider := grid.floor(big.NewRat(20, 1)); wider.Cmp(width) > 0 {
		width = wider
	}
	start := new(big.Int)
	if grid.first != nil && grid.first.Sign() > 0 {
		start.Set(grid.first)
	}
	if grid.last != nil && new(big.Int).Add(start, width).Cmp(grid.last) > 0 {
		if grid.last.Sign() <= 0 {
			start.Sub(grid.last, width)
		}
		if grid.first != nil && start.Cmp(grid.first) < 0 {
			start.Set(grid.first)
		}
		width.Sub(grid.last, start)
	}
	if !width.IsInt64() || width.Sign() < 0 || width.Int64() > 1<<40 {
		width.SetInt64(0)
	}
	return grid.at(start, g.rand.Int64N(width.Int64()+1))
}

// numberVariants returns the bounds and their neighbours, then numbers at which common types give out.
func (s *shape) numberVariants() []variant {
	var edges, beyond, others []variant
	grid := s.grid()
	if grid.last != nil {
		edges = append(edges, variant{value: grid.at(grid.last, 0), note: "the largest allowed", edge: true})
		beyond = append(beyond, variant{value: grid.at(grid.last, 1), note: "too large", rule: "maximum"})
		others = append(others, variant{value: grid.at(grid.last, -1), note: "next to the largest allowed"})
	}
	if grid.first != nil {
		edges = append(edges, variant{value: grid.at(grid.first, 0), note: "the smallest allowed", edge: true})
		beyond = append(beyond, variant{value: grid.at(grid.first, -1), note: "too small", rule: "minimum"})
		others = append(others, variant{value: grid.at(grid.first, 1), note: "next to the smallest allowed"})
	}
	inside := new(big.Int)
	if grid.first != nil {
		inside = grid.first
	} else if grid.last != nil {
		inside.Sub(grid.last, big.NewInt(1))
	}
	between := decimal(new(big.Rat).Mul(grid.step, new(big.Rat).Add(new(big.Rat).SetInt(inside), big.NewRat(1, 2))))
	if s.step != nil {
		beyond = append(beyond, variant{value: between, note: "no multiple of " + string(decimal(s.step)), rule: "multipleOf"})
	} else if s.kind == "integer" {
		beyond = append(beyond, variant{value: between, note: "a fraction", rule: "type"})
	}
	for i, text := range []json.Number{
		"0", "-1", "2147483648", "1", "9007199254740993", "2147483647", "-2147483649", "9223372036854775807", "4294967296",
		"-9223372036854775808", "9223372036854775808", "255", "256", "65535", "65536", "1e308", "-0", "1.0", "1e2", "5e-324",
	} {
		n := rational(text)
		if !grid.holds(grid.floor(n)) || (s.step != nil || s.kind == "integer") && !new(big.Rat).Quo(n, grid.step).IsInt() {
			continue
		}
		v := variant{value: text, note: string(text), edge: i < 3}
		if v.edge {
			edges = append(edges, v)
		} else {
			others = append(others, v)
		}
	}
	return append(append(edges, beyond...), others...)
}
