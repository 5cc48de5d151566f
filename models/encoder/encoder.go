// Package encoder turns a sentence into a vector of its meaning, in process.
//
// It runs small BERT models in the sentence-transformers layout. A general
// runtime takes ten times as long for a sentence as this short forward pass.
package encoder

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/viterin/vek/vek32"
)

// mostTokens bounds the time for one text. What routing reads is shorter.
const mostTokens = 64

// Encoder is a loaded model. It is safe for concurrent use.
type Encoder struct {
	id         string
	config     config
	tokenizer  tokenizer
	weights    *weights
	words      []float32
	positions  []float32
	segment    []float32
	embeddings affine
	layers     []layer
}

type config struct {
	Type         string  `json:"model_type"`
	Width        int     `json:"hidden_size"`
	Inner        int     `json:"intermediate_size"`
	Heads        int     `json:"num_attention_heads"`
	Layers       int     `json:"num_hidden_layers"`
	Positions    int     `json:"max_position_embeddings"`
	Vocabulary   int     `json:"vocab_size"`
	SegmentKinds int     `json:"type_vocab_size"`
	Epsilon      float64 `json:"layer_norm_eps"`
}

// affine is a weight and a bias: a matrix with a row for each output, or a layer norm's scale.
type affine struct{ weight, bias []float32 }

type layer struct{ query, key, value, mix, mixNorm, up, down, downNorm affine }

// Load maps the model in dir, which has config.json, vocab.txt and model.safetensors.
func Load(dir string) (*Encoder, error) {
	e, err := load(dir)
	if err != nil {
		return nil, fmt.Errorf("the encoder in %s: %w", dir, err)
	}
	return e, nil
}

func load(dir string) (*Encoder, error) {
	e := new(Encoder)
	settings, err := os.ReadFile(filepath.Join(dir, "config.json"))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(settings, &e.config); err != nil {
		return nil, fmt.Errorf("config.json: %w", err)
	}
	c := e.config
	if c.Type != "bert" || min(c.Width, c.Heads, c.Layers, c.SegmentKinds) < 1 || c.Width%c.Heads != 0 || c.Positions < mostTokens {
		return nil, fmt.Errorf("it is a %q model, and only BERT models such as %s can run", c.Type, Default)
	}
	e.tokenizer, err = loadTokenizer(filepath.Join(dir, "vocab.txt"), c.Vocabulary)
	if err != nil {
		return nil, err
	}
	e.weights, err = openWeights(filepath.Join(dir, "model.safetensors"))
	if err != nil {
		return nil, err
	}
	e.bind()
	if e.weights.err != nil {
		e.Close()
		return nil, e.weights.err
	}
	// Any training changes the last norm, so it tells models apart without reading them whole.
	e.id = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(settings, e.layers[c.Layers-1].downNorm)))
	return e, nil
}

func (e *Encoder) bind() {
	c := e.config
	w := e.weights
	pair := func(name string, outputs, inputs int) affine {
		return affine{w.tensor(name+".weight", outputs*inputs), w.tensor(name+".bias", outputs)}
	}
	e.words = w.tensor("embeddings.word_embeddings.weight", c.Vocabulary*c.Width)
	e.positions = w.tensor("embeddings.position_embeddings.weight", c.Positions*c.Width)
	e.segment = w.tensor("embeddings.token_type_embeddings.weight", c.SegmentKinds*c.Width)
	e.embeddings = pair("embeddings.LayerNorm", c.Width, 1)
	for i := range c.Layers {
		at := fmt.Sprintf("encoder.layer.%d.", i)
		e.layers = append(e.layers, layer{
			query: pair(at+"attention.self.query", c.Width, c.Width), key: pair(at+"attention.self.key", c.Width, c.Width),
			value: pair(at+"attention.self.value", c.Width, c.Width), mix: pair(at+"attention.output.dense", c.Width, c.Width),
			mixNorm: pair(at+"attention.output.LayerNorm", c.Width, 1), up: pair(at+"intermediate.dense", c.Inner, c.Width),
			down: pair(at+"output.dense", c.Width, c.Inner), downNorm: pair(at+"output.LayerNorm", c.Width, 1),
		})
	}
}

// Close unmaps the weights. No call of Encode may be under way or follow.
func (e *Encoder) Close() { _ = e.weights.file.Unmap() }

// ID is the same for two encoders only if their vectors are.
func (e *Encoder) ID() string { return e.id }

// Encode returns the mean of the text's token vectors, with length 1.
func (e *Encoder) Encode(text string) []float32 {
	width := e.config.Width
	tokens := e.tokenizer.split(text)
	x := make([][]float32, len(tokens))
	for i, token := range tokens {
		x[i] = vek32.Add(e.words[token*width:][:width], e.positions[i*width:][:width])
		vek32.Add_Inplace(x[i], e.segment[:width])
		e.normalize(x[i], e.embeddings)
	}
	for _, l := range e.layers {
		e.addAndNormalize(x, l.mix.apply(e.attend(l.query.apply(x), l.key.apply(x), l.value.apply(x))), l.mixNorm)
		e.addAndNormalize(x, l.down.apply(gelu(l.up.apply(x))), l.downNorm)
	}
	mean := make([]float32, width)
	for _, row := range x {
		vek32.Add_Inplace(mean, row)
	}
	vek32.DivNumber_Inplace(mean, vek32.Norm(mean))
	return mean
}

func matrix(rows, columns int) [][]float32 {
	return slices.Collect(slices.Chunk(make([]float32, rows*columns), columns))
}

// apply takes the weights a row at a time, so that they are read from memory once for all tokens.
func (a affine) apply(x [][]float32) [][]float32 {
	out := matrix(len(x), len(a.bias))
	inputs := len(x[0])
	for j, bias := range a.bias {
		weights := a.weight[j*inputs:][:inputs]
		for i, row := range x {
			out[i][j] = vek32.Dot(weights, row) + bias
		}
	}
	return out
}

func (e *Encoder) attend(queries, keys, values [][]float32) [][]float32 {
	size := e.config.Width / e.config.Heads
	out := matrix(len(queries), e.config.Width)
	shares := make([]float32, len(keys))
	scale := float32(1 / math.Sqrt(float64(size)))
	for head := 0; head < e.config.Width; head += size {
		for i, query := range queries {
			for j, key := range keys {
				shares[j] = vek32.Dot(query[head:][:size], key[head:][:size]) * scale
			}
			vek32.SubNumber_Inplace(shares, vek32.Max(shares))
			vek32.Exp_Inplace(shares)
			vek32.DivNumber_Inplace(shares, vek32.Sum(shares))
			sum := out[i][head:][:size]
			for j, share := range shares {
				for k, v := range values[j][head:][:size] {
					sum[k] += share * v
				}
			}
		}
	}
	return out
}

// gelu takes erf from Abramowitz and Stegun's formula 7.1.26, which is as exact
// as 32 bits allow. With math.Erf it would be a quarter of the whole pass.
func gelu(x [][]float32) [][]float32 {
	bell := make([]float32, len(x[0]))
	for _, row := range x {
		for i, v := range row {
			bell[i] = max(-v*v/2, -80)
		}
		vek32.Exp_Inplace(bell)
		for i, v := range row {
			size := max(v, -v)
			t := 1 / (1 + 0.3275911/math.Sqrt2*size)
			tail := t * (0.254829592 + t*(-0.284496736+t*(1.421413741+t*(-1.453152027+t*1.061405429)))) * bell[i]
			row[i] = (v + size*(1-tail)) / 2
		}
	}
	return x
}

func (e *Encoder) addAndNormalize(x, change [][]float32, norm affine) {
	for i, row := range x {
		vek32.Add_Inplace(row, change[i])
		e.normalize(row, norm)
	}
}

func (e *Encoder) normalize(row []float32, norm affine) {
	vek32.SubNumber_Inplace(row, vek32.Mean(row))
	vek32.DivNumber_Inplace(row, float32(math.Sqrt(float64(vek32.Dot(row, row))/float64(len(row))+e.config.Epsilon)))
	vek32.Mul_Inplace(row, norm.weight)
	vek32.Add_Inplace(row, norm.bias)
}
