// Package calc does arithmetic on fractions, so that 0.1 + 0.2 is 0.3.
package calc

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/usher/usher/internal/lazy"
)

const (
	longest = 2000
	// mostBits bounds every number, and so the time that any expression takes.
	mostBits = 1 << 15
)

var (
	token = lazy.Regexp(`(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,4}\b)?|[a-z]+|\*\*|\S`)
	// A comma between digits is a decimal point to some and a thousands mark to others.
	grouped = lazy.Regexp(`\d,\d{3}`)

	errTooLarge = errors.New("a number is too large; the limit is about 9,000 digits")
	errByZero   = errors.New("division by zero")
)

// Answer returns an expression with its value.
func Answer(expression string) (string, error) {
	expression = strings.TrimRight(strings.TrimSpace(expression), "= ")
	switch {
	case len(expression) > longest:
		return "", fmt.Errorf("the expression is over %d characters", longest)
	case grouped().MatchString(expression):
		return "", errors.New("write numbers without commas, such as 1234.5")
	}
	plain := strings.NewReplacer("×", "*", "÷", "/", "−", "-", "**", "^").Replace(strings.ToLower(expression))
	p := parser{tokens: token().FindAllString(plain, -1)}
	value := p.sum()
	if len(p.tokens) > 0 {
		p.unexpected()
	}
	if p.err != nil {
		return "", p.err
	}
	return expression + " " + p.show(value), nil
}

func (p *parser) show(value *big.Rat) string {
	if places, exact := value.FloatPrec(); exact && !p.rounded {
		return "= " + value.FloatString(places)
	}
	near := "≈ " + new(big.Float).SetPrec(256).SetRat(value).Text('g', 15)
	if p.rounded || value.Denom().BitLen() > 64 {
		return near
	}
	return "= " + value.String() + " " + near
}

// parser evaluates as it reads. After an error it has no tokens left, and its values mean nothing.
type parser struct {
	tokens []string
	// rounded is set once a root could not be exact.
	rounded bool
	err     error
}

func (p *parser) fail(err error) *big.Rat {
	p.err = cmp.Or(p.err, err)
	p.tokens = nil
	return big.NewRat(1, 1)
}

func (p *parser) unexpected() *big.Rat {
	if len(p.tokens) == 0 {
		return p.fail(errors.New("the expression ends too early"))
	}
	return p.fail(fmt.Errorf("unexpected %q; write only numbers, + - * / ^ %% mod ( ), sqrt, abs and round", p.tokens[0]))
}

// take returns the next token if it is one of those wanted, and otherwise "".
func (p *parser) take(wanted ...string) (t string) {
	if len(p.tokens) > 0 && slices.Contains(wanted, p.tokens[0]) {
		t = p.tokens[0]
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) expect(wanted string) {
	if p.take(wanted) == "" {
		p.unexpected()
	}
}

func (p *parser) sum() *big.Rat {
	x := p.product()
	for op := p.take("+", "-"); op != ""; op = p.take("+", "-") {
		// 80 + 15% is 92 on a desk calculator and 80.15 in arithmetic.
		if t := slices.Concat(p.tokens[:min(3, len(p.tokens))], make([]string, 3)); t[1] == "%" && !slices.Contains([]string{"*", "of", "/"}, t[2]) {
			return p.fail(errors.New("adding a percentage is ambiguous; multiply instead, as in 80 * 115%"))
		}
		x = p.apply(op, x, p.product())
	}
	return x
}

func (p *parser) product() *big.Rat {
	x := p.signed()
	for op := p.take("*", "of", "/", "mod"); op != ""; op = p.take("*", "of", "/", "mod") {
		x = p.apply(op, x, p.signed())
	}
	return x
}

func (p *parser) signed() *big.Rat {
	if op := p.take("+", "-"); op != "" {
		return p.apply(op, new(big.Rat), p.signed())
	}
	x := p.operand()
	if p.take("%") != "" {
		x = p.apply("/", x, big.NewRat(100, 1))
		if len(p.tokens) > 0 && strings.ContainsAny(p.tokens[0][:1], "0123456789(") {
			return p.fail(errors.New("% is percent; for a remainder write mod"))
		}
	}
	if p.take("^") != "" {
		return p.power(x, p.signed())
	}
	return x
}

func (p *parser) operand() *big.Rat {
	if len(p.tokens) == 0 {
		return p.unexpected()
	}
	if x, ok := new(big.Rat).SetString(p.tokens[0]); ok {
		p.tokens = p.tokens[1:]
		return p.bounded(x)
	}
	function := p.take("sqrt", "abs", "round")
	p.expect("(")
	x := p.sum()
	places := new(big.Rat)
	if function == "round" && p.take(",") != "" {
		places = p.sum()
	}
	p.expect(")")
	switch function {
	case "sqrt":
		return p.root(x)
	case "abs":
		return x.Abs(x)
	case "round":
		unit := p.power(big.NewRat(1, 10), places)
		whole, _ := new(big.Rat).SetString(p.apply("/", x, unit).FloatString(0)) // halves go away from zero
		return p.apply("*", whole, unit)
	}
	return x
}

func (p *parser) bounded(x *big.Rat) *big.Rat {
	if max(x.Num().BitLen(), x.Denom().BitLen()) > mostBits {
		return p.fail(errTooLarge)
	}
	return x
}

func (p *parser) apply(op string, x, y *big.Rat) *big.Rat {
	z := new(big.Rat)
	switch {
	case op == "+":
		z.Add(x, y)
	case op == "-":
		z.Sub(x, y)
	case op == "*" || op == "of":
		z.Mul(x, y)
	case y.Sign() == 0:
		return p.fail(errByZero)
	case op == "/":
		z.Quo(x, y)
	default: // the remainder has the divisor's sign
		z.Quo(x, y)
		z.Sub(x, z.Mul(y, new(big.Rat).SetInt(new(big.Int).Div(z.Num(), z.Denom()))))
	}
	return p.bounded(z)
}

func (p *parser) power(x, y *big.Rat) *big.Rat {
	if y.Denom().Cmp(big.NewInt(2)) == 0 {
		x = p.root(x)
	} else if !y.IsInt() {
		return p.fail(errors.New("an exponent must be a whole number or a half"))
	}
	n := new(big.Int).Abs(y.Num())
	if n.BitLen() > 16 || n.Int64()*int64(max(x.Num().BitLen(), x.Denom().BitLen())-1) > mostBits {
		return p.fail(errTooLarge)
	}
	z := p.bounded(new(big.Rat).SetFrac(new(big.Int).Exp(x.Num(), n, nil), new(big.Int).Exp(x.Denom(), n, nil)))
	if y.Sign() < 0 {
		return p.apply("/", big.NewRat(1, 1), z)
	}
	return z
}

func (p *parser) root(x *big.Rat) *big.Rat {
	if x.Sign() < 0 {
		return p.fail(errors.New("a negative number has no square root"))
	}
	z := new(big.Rat).SetFrac(new(big.Int).Sqrt(x.Num()), new(big.Int).Sqrt(x.Denom()))
	if new(big.Rat).Mul(z, z).Cmp(x) != 0 {
		f := new(big.Float).SetPrec(256).SetRat(x)
		f.Sqrt(f).Rat(z)
		p.rounded = true
	}
	return z
}
