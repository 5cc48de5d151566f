package encoder

import (
	"math"
	"slices"

	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/internal/parallel"
)

// states holds a vector for each token of a text. The tokens are in panels of [lanes],
// and within a panel their first numbers lie together, then their second, and so on.
type states struct {
	numbers []float32
	width   int
}

func (s *states) resize(panels, width int) {
	s.numbers = slices.Grow(s.numbers[:0], panels*width*lanes)[:panels*width*lanes]
	s.width = width
}

func (s states) panels() int           { return len(s.numbers) / (s.width * lanes) }
func (s states) panel(i int) []float32 { return s.numbers[i*s.width*lanes:][:s.width*lanes] }

// at returns where one number of a token's vector is.
func (s states) at(token, i int) *float32 {
	return &s.numbers[(token/lanes*s.width+i)*lanes+token%lanes]
}

// vector returns a copy of one token's vector.
func (s states) vector(token int) []float32 {
	vector := make([]float32, s.width)
	for i := range vector {
		vector[i] = *s.at(token, i)
	}
	return vector
}

// pass is the memory of one forward pass.
type pass struct {
	config
	tokens  int
	workers *parallel.Workers
	// x is what goes from layer to layer.
	x, queries, keys, values, attended, inner, change states
	// headKeys and headValues are one head's, laid out as the left side of a product.
	headKeys, headValues, shares []float32
	// biases is from [distanceBiases.table], and is empty in BERT.
	biases [][]float32
}

// forward runs the model, and shows the pass to afterLayer after each layer.
func (e *Encoder) forward(tokens []int, cores int, afterLayer func(layer int, p *pass)) {
	p, _ := e.passes.Get().(*pass)
	if p == nil {
		p = &pass{config: e.config}
	}
	defer e.passes.Put(p)
	p.tokens = len(tokens)
	p.workers = parallel.StartWorkers(cores)
	defer p.workers.Stop()
	panels := (len(tokens) + lanes - 1) / lanes
	for _, s := range []*states{&p.x, &p.queries, &p.keys, &p.values, &p.attended, &p.change} {
		s.resize(panels, p.Width)
	}
	p.inner.resize(panels, p.Inner)
	if e.distances != nil {
		p.biases = e.distances.table(panels * lanes)
	}
	clear(p.x.numbers)
	positions := e.positions[p.firstPosition()*p.Width:]
	for n, token := range tokens {
		for i := range p.Width {
			*p.x.at(n, i) = e.words[token*p.Width+i] + positions[n*p.Width+i] + e.segment[i]
		}
	}
	p.normalize(e.embeddings)
	for i, l := range e.layers {
		p.selfAttention(l)
		p.feedForward(l)
		afterLayer(i, p)
	}
}

func (p *pass) selfAttention(l layer) {
	p.inParts(p.Width, func(from, to int) {
		l.query.apply(p.x, p.queries, from, to)
		l.key.apply(p.x, p.keys, from, to)
		l.value.apply(p.x, p.values, from, to)
	})
	p.attend()
	p.inParts(p.Width, func(from, to int) { l.mix.apply(p.attended, p.change, from, to) })
	vek32.Add_Inplace(p.x.numbers, p.change.numbers)
	p.normalize(l.mixNorm)
}

func (p *pass) feedForward(l layer) {
	p.inParts(p.Inner, func(from, to int) {
		l.up.apply(p.x, p.inner, from, to)
		for panel := range p.inner.panels() {
			gelu(p.inner.panel(panel)[from*lanes : to*lanes])
		}
	})
	p.inParts(p.Width, func(from, to int) { l.down.apply(p.inner, p.change, from, to) })
	vek32.Add_Inplace(p.x.numbers, p.change.numbers)
	p.normalize(l.downNorm)
}

// inParts gives each core a range of a product's rows, in whole tiles.
func (p *pass) inParts(rows int, do func(from, to int)) {
	p.workers.Ranges(rows/tileRows, func(from, to int) { do(from*tileRows, to*tileRows) })
}

// mean returns that of the tokens' vectors, with length 1.
func (p *pass) mean() []float32 {
	mean := make([]float32, p.Width)
	for panel := range p.x.panels() {
		x := p.x.panel(panel)
		tokens := min(lanes, p.tokens-panel*lanes)
		for i := range mean {
			for _, number := range x[i*lanes:][:tokens] {
				mean[i] += number
			}
		}
	}
	vek32.DivNumber_Inplace(mean, vek32.Norm(mean))
	return mean
}

// apply works out a range of the outputs. It takes a few rows of the weights at a time, so that they are read from memory once for all tokens.
func (a affine) apply(in, out states, from, to int) {
	// The biases are added as their product with a row of ones.
	ones := slices.Repeat([]float32{1}, lanes)
	for panel := range in.panels() {
		clear(out.panel(panel)[from*lanes : to*lanes])
	}
	for row := from; row < to; row += tileRows {
		for panel := range in.panels() {
			tile := out.panel(panel)[row*lanes:]
			addTile(tile, a.bias[row:], ones, 1)
			addTile(tile, a.weight[row*in.width:], in.panel(panel), in.width)
		}
	}
}

// attend gives each token, for each head, the mean of all tokens' values, weighted by how well their keys suit its query.
func (p *pass) attend() {
	size := p.Width / p.Heads
	padded := p.x.panels() * lanes
	scale := float32(1 / math.Sqrt(float64(size)))
	clear(p.attended.numbers)
	p.headKeys = slices.Grow(p.headKeys[:0], padded*size)[:padded*size]
	p.headValues = slices.Grow(p.headValues[:0], size*p.tokens)[:size*p.tokens]
	p.shares = slices.Grow(p.shares[:0], padded*lanes)[:padded*lanes]
	for head := 0; head < p.Width; head += size {
		for token := range p.tokens {
			keys := p.keys.panel(token / lanes)[head*lanes+token%lanes:]
			values := p.values.panel(token / lanes)[head*lanes+token%lanes:]
			for i := range size {
				p.headKeys[token*size+i] = keys[i*lanes] * scale
				p.headValues[i*p.tokens+token] = values[i*lanes]
			}
		}
		for panel := range p.x.panels() {
			clear(p.shares)
			for token := 0; token < p.tokens; token += tileRows {
				addTile(p.shares[token*lanes:], p.headKeys[token*size:], p.queries.panel(panel)[head*lanes:], size)
			}
			if p.biases != nil {
				for token := range p.tokens {
					biases := p.biases[head/size][padded-1+panel*lanes-token:]
					vek32.Add_Inplace(p.shares[token*lanes:][:lanes], biases[:lanes])
				}
			}
			softmax(p.shares[:p.tokens*lanes])
			for i := 0; i < size; i += tileRows {
				addTile(p.attended.panel(panel)[(head+i)*lanes:], p.headValues[i*p.tokens:], p.shares, p.tokens)
			}
		}
	}
}

// softmax turns each lane's scores into shares.
func softmax(scores []float32) {
	const negligible = -40 // the exponential of less is slow to work with
	var highest, sum [lanes]float32
	copy(highest[:], scores)
	for row := range slices.Chunk(scores, lanes) {
		vek32.Maximum_Inplace(highest[:], row)
	}
	for row := range slices.Chunk(scores, lanes) {
		vek32.Sub_Inplace(row, highest[:])
	}
	vek32.MaximumNumber_Inplace(scores, negligible)
	vek32.Exp_Inplace(scores)
	for row := range slices.Chunk(scores, lanes) {
		vek32.Add_Inplace(sum[:], row)
	}
	vek32.Inv_Inplace(sum[:])
	for row := range slices.Chunk(scores, lanes) {
		vek32.Mul_Inplace(row, sum[:])
	}
}

// gelu takes erf from Abramowitz and Stegun's formula 7.1.26, which is as exact as 32 bits allow.
// Each step is taken for many numbers at once. With math.Erf this would be half of the whole pass.
func gelu(numbers []float32) {
	const together = 1024
	var sizes, bells, ts, tails [together]float32
	for x := range slices.Chunk(numbers, together) {
		size := vek32.Abs_Into(sizes[:len(x)], x)
		bell := vek32.Mul_Into(bells[:len(x)], x, x)
		vek32.MinimumNumber_Inplace(bell, 80)
		vek32.MulNumber_Inplace(bell, -0.5)
		vek32.Exp_Inplace(bell)
		t := vek32.MulNumber_Into(ts[:len(x)], size, 0.3275911/math.Sqrt2)
		vek32.AddNumber_Inplace(t, 1)
		vek32.Inv_Inplace(t)
		tail := vek32.MulNumber_Into(tails[:len(x)], t, 1.061405429)
		for _, coefficient := range [...]float32{-1.453152027, 1.421413741, -0.284496736, 0.254829592} {
			vek32.AddNumber_Inplace(tail, coefficient)
			vek32.Mul_Inplace(tail, t)
		}
		// The result is (x + size × (1 − tail × bell)) / 2.
		vek32.Mul_Inplace(tail, bell)
		vek32.Mul_Inplace(tail, size)
		vek32.Add_Inplace(x, size)
		vek32.Sub_Inplace(x, tail)
		vek32.MulNumber_Inplace(x, 0.5)
	}
}

// normalize gives each token's vector the mean 0 and the variance 1, and then scales it.
func (p *pass) normalize(norm affine) {
	for panel := range p.x.panels() {
		x := p.x.panel(panel)
		var mean, scale [lanes]float32
		for i, v := range x {
			mean[i%lanes] += v
			scale[i%lanes] += v * v
		}
		for lane := range lanes {
			mean[lane] /= float32(p.Width)
			variance := scale[lane]/float32(p.Width) - mean[lane]*mean[lane]
			scale[lane] = float32(1 / math.Sqrt(float64(max(variance, 0))+p.Epsilon))
		}
		for i, weight := range norm.weight {
			row := (*[lanes]float32)(x[i*lanes:])
			bias := norm.bias[i]
			for lane := range row {
				row[lane] = (row[lane]-mean[lane])*scale[lane]*weight + bias
			}
		}
	}
}
