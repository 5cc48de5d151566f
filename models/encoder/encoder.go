// Package encoder turns a sentence into a vector of its meaning, in process.
//
// It runs small BERT models in the sentence-transformers layout. A general
// runtime takes ten times as long for a sentence as this short forward pass.
package encoder

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
)

// These bound the time for one text. What routing reads is shorter, and the models were trained on no more.
const (
	sentenceTokens = 64
	passageTokens  = 96
)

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
	// passes keeps the memory of forward passes for the next ones.
	passes sync.Pool
	// sentences counts those that are being encoded.
	sentences atomic.Int32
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

// tokenizer turns a text into at most so many tokens, with the marks of its start and end.
type tokenizer interface {
	split(text string, mostTokens int) []int
}

// The files of a model. It has one of the two tokenizers' files.
const (
	configFile    = "config.json"
	weightsFile   = "model.safetensors"
	wordPieceFile = "vocab.txt"
	unigramFile   = "tokenizer.json"
)

// affine is a weight and a bias: a matrix with a row for each output, or a layer norm's scale.
type affine struct{ weight, bias []float32 }

type layer struct{ query, key, value, mix, mixNorm, up, down, downNorm affine }

// Load maps the model in dir, which has config.json, model.safetensors, and vocab.txt or else tokenizer.json.
func Load(dir string) (*Encoder, error) {
	e, err := load(dir)
	if err != nil {
		return nil, fmt.Errorf("the encoder in %s: %w", dir, err)
	}
	return e, nil
}

func load(dir string) (*Encoder, error) {
	e := new(Encoder)
	settings, err := os.ReadFile(filepath.Join(dir, configFile))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(settings, &e.config); err != nil {
		return nil, fmt.Errorf("config.json: %w", err)
	}
	c := e.config
	if c.Type != "bert" || min(c.Width, c.Heads, c.Layers, c.SegmentKinds) < 1 || c.Width%c.Heads != 0 || c.Positions < sentenceTokens ||
		c.Width/c.Heads%tileRows != 0 || c.Inner%tileRows != 0 {
		return nil, fmt.Errorf("it is a %q model, and only BERT models such as %s can run", c.Type, Default)
	}
	e.tokenizer, err = loadWordPiece(filepath.Join(dir, wordPieceFile), c.Vocabulary)
	if errors.Is(err, fs.ErrNotExist) {
		e.tokenizer, err = loadUnigram(filepath.Join(dir, unigramFile), c.Vocabulary)
	}
	if err != nil {
		return nil, err
	}
	e.weights, err = openWeights(filepath.Join(dir, weightsFile))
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

// Multilingual reports whether the model reads other languages than English. Of the models that
// can run, those with a Unigram tokenizer do.
func (e *Encoder) Multilingual() bool {
	_, isUnigram := e.tokenizer.(*unigram)
	return isUnigram
}

// Reads reports whether the text is in a language that the model has learned.
func (e *Encoder) Reads(text string) bool {
	english, isWordPiece := e.tokenizer.(wordPiece)
	return !isWordPiece || english.knows(text)
}

// Encode returns the mean of a sentence's token vectors, with length 1.
func (e *Encoder) Encode(text string) []float32 {
	last, _ := e.EncodeLayers(text)
	return last
}

// EncodeLayers returns what [Encoder.Encode] does, and the same from halfway through the model.
// That one keeps more of how a thing is said, which the last layer has learned to pass over.
func (e *Encoder) EncodeLayers(text string) (last, middle []float32) {
	// Someone waits for a sentence, so it takes the cores that no other sentence is using. More than these few would mostly wait for each other.
	const mostCores = 4
	sentences := int(e.sentences.Add(1))
	defer e.sentences.Add(-1)
	cores := min(mostCores, max(1, runtime.GOMAXPROCS(0)/sentences))
	return e.forward(e.tokenizer.split(text, sentenceTokens), cores)
}

// EncodePassage is [Encoder.Encode] for a paragraph, of which it reads more. It uses one core, since paragraphs are encoded in the background.
func (e *Encoder) EncodePassage(text string) []float32 {
	last, _ := e.forward(e.tokenizer.split(text, min(passageTokens, e.config.Positions)), 1)
	return last
}
