package starlib

import (
	"math"
	"math/big"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// sum(items, start = 0) adds with +.
func sum(c call) (starlark.Value, error) {
	var items starlark.Iterable
	var total starlark.Value = starlark.MakeInt(0)
	if err := c.unpack("items", &items, "start?", &total); err != nil {
		return nil, err
	}
	for item := range starlark.Elements(items) {
		err := c.spend(1 + max(0, starlark.Len(total))) // adding to a list copies it
		if err != nil {
			return nil, err
		}
		if total, err = starlark.Binary(syntax.PLUS, total, item); err != nil {
			return nil, c.errorf("%w", err)
		}
	}
	return total, nil
}

// round(x, ndigits = None) rounds the exact value of x, and a half to the even side. Without ndigits it returns an int.
func round(c call) (starlark.Value, error) {
	var x, ndigits starlark.Value
	if err := c.unpack("x", &x, "ndigits??", &ndigits); err != nil {
		return nil, err
	}
	places := 0
	if ndigits != nil {
		const most = 400 // past the range of a float
		if err := starlark.AsInt(ndigits, &places); err != nil || places > most || places < -most {
			return nil, c.errorf("ndigits is %.40s; want an int from -%d to %[2]d", ndigits, most)
		}
	}
	switch x := x.(type) {
	case starlark.Int:
		return starlark.MakeBigInt(roundTo(new(big.Rat).SetInt(x.BigInt()), places).Num()), nil
	case starlark.Float:
		if ndigits == nil {
			return wholeOf(c, math.RoundToEven(float64(x)))
		}
		exact := new(big.Rat).SetFloat64(float64(x))
		if exact == nil { // infinite, or not a number
			return x, nil
		}
		rounded, _ := roundTo(exact, places).Float64()
		return starlark.Float(math.Copysign(rounded, float64(x))), nil
	}
	return nil, c.errorf("got %s, want a number", x.Type())
}

func roundTo(x *big.Rat, places int) *big.Rat {
	scale := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(places, -places))), nil))
	if places < 0 {
		scale.Inv(scale)
	}
	x.Mul(x, scale)
	floor, rest := new(big.Int).DivMod(x.Num(), x.Denom(), new(big.Int))
	side := rest.Lsh(rest, 1).Cmp(x.Denom())
	if side > 0 || side == 0 && floor.Bit(0) == 1 {
		floor.Add(floor, big.NewInt(1))
	}
	return x.Quo(x.SetInt(floor), scale)
}

func wholeOf(c call, x float64) (starlark.Value, error) {
	whole, err := starlark.NumberToInt(starlark.Float(x))
	if err != nil {
		return nil, c.errorf("%w", err)
	}
	return whole, nil
}

func mathConstants() starlark.StringDict {
	return starlark.StringDict{"e": starlark.Float(math.E), "pi": starlark.Float(math.Pi), "inf": starlark.Float(math.Inf(1)), "nan": starlark.Float(math.NaN())}
}

func mathFunctions() map[string]function {
	return map[string]function{
		"ceil": toWhole(math.Ceil), "floor": toWhole(math.Floor), "trunc": toWhole(math.Trunc),
		"sqrt": unary(math.Sqrt), "exp": unary(math.Exp), "fabs": unary(math.Abs),
		"log": logarithm, "log2": unary(math.Log2), "log10": unary(log10),
		"sin": unary(math.Sin), "cos": unary(math.Cos), "tan": unary(math.Tan), "tanh": unary(math.Tanh),
		"asin": unary(math.Asin), "acos": unary(math.Acos), "atan": unary(math.Atan),
		"pow": binary(math.Pow), "hypot": binary(math.Hypot), "atan2": binary(math.Atan2),
		"isnan":    predicate(math.IsNaN),
		"isinf":    predicate(func(x float64) bool { return math.IsInf(x, 0) }),
		"isfinite": predicate(isFinite),
	}
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// log10 is exact for a power of ten. Go's own gives 2.9999999999999996 for 1000, which would miscount digits.
func log10(x float64) float64 {
	result := math.Log10(x)
	if power := math.Round(result); isFinite(power) && math.Pow10(int(power)) == x {
		return power
	}
	return result
}

// realResult returns the result of a function, unless finite arguments have led to one that is not.
func realResult(c call, result float64, x, y number) (starlark.Value, error) {
	if !isFinite(result) && isFinite(float64(x)) && isFinite(float64(y)) {
		return nil, c.errorf("there is no finite result for %.80s", c.args)
	}
	return starlark.Float(result), nil
}

func unary(fn func(float64) float64) function {
	return func(c call) (starlark.Value, error) {
		var x number
		if err := starlark.UnpackPositionalArgs(c.name, c.args, c.kwargs, 1, &x); err != nil {
			return nil, err
		}
		return realResult(c, fn(float64(x)), x, 0)
	}
}

func binary(fn func(x, y float64) float64) function {
	return func(c call) (starlark.Value, error) {
		var x, y number
		if err := starlark.UnpackPositionalArgs(c.name, c.args, c.kwargs, 2, &x, &y); err != nil {
			return nil, err
		}
		return realResult(c, fn(float64(x), float64(y)), x, y)
	}
}

// logarithm is log(x, base = e).
func logarithm(c call) (starlark.Value, error) {
	if len(c.args) < 2 {
		return unary(math.Log)(c)
	}
	return binary(func(x, base float64) float64 {
		if base == 0 {
			return math.NaN()
		}
		return math.Log(x) / math.Log(base)
	})(c)
}

func toWhole(fn func(float64) float64) function {
	return func(c call) (starlark.Value, error) {
		var x number
		if err := starlark.UnpackPositionalArgs(c.name, c.args, c.kwargs, 1, &x); err != nil {
			return nil, err
		}
		if whole, isInt := c.args[0].(starlark.Int); isInt {
			return whole, nil
		}
		return wholeOf(c, fn(float64(x)))
	}
}

func predicate(holds func(float64) bool) function {
	return func(c call) (starlark.Value, error) {
		var x number
		err := starlark.UnpackPositionalArgs(c.name, c.args, c.kwargs, 1, &x)
		return starlark.Bool(holds(float64(x))), err
	}
}
