// Package encoder turns a sentence into a vector of its meaning, in process.
//
// It runs BERT and MPNet models in the sentence-transformers layout. A general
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
	id        string
	config    config
	tokenizer tokenizer
	weights   *weights
	words     []float32
	positions []float32
	// segment is added to every token. It is all zeros in MPNet.
	segment []float32
	// distances is nil in BERT.
	distances  distanceBiases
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
	Padding      int     `json:"pad_token_id"`
	Epsilon      float64 `json:"layer_norm_eps"`
}

// The values of a config's Type that can run.
const (
	bert  = "bert"
	mpnet = "mpnet"
)

// firstPosition is the number of a text's first token. MPNet numbers its positions from after its padding token.
func (c config) firstPosition() int {
	if c.Type == mpnet {
		return c.Padding + 1
	}
	return 0
}

func (c config) validate() error {
	if c.Type != bert && c.Type != mpnet {
		return fmt.Errorf("it is a %q model, and only BERT and MPNet models such as %s can run", c.Type, Default)
	}
	if min(c.Width, c.Heads, c.Layers) < 1 || c.Padding < 0 || c.Positions-c.firstPosition() < sentenceTokens {
		return fmt.Errorf("config.json lacks a size, or allows under %d tokens", sentenceTokens)
	}
	if c.Width%(c.Heads*tileRows) != 0 || c.Inner%tileRows != 0 {
		return fmt.Errorf("the sizes of its heads and inner layers must be multiples of %d", tileRows)
	}
	return nil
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
	if err := c.validate(); err != nil {
		return nil, err
	}
	e.tokenizer, err = loadWordPiece(filepath.Join(dir, wordPieceFile), c.Vocabulary)
	if errors.Is(err, fs.ErrNotExist) {
		e.tokenizer, err = loadUnigram(filepath.Join(dir, unigramFile), c.Vocabulary)
	}
	if err != nil {
		return nil, err
	}
	e.weights, err = openWeights(filepath.Join(dir, weightsFile), c.Type)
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

// bind finds each of the model's tensors in its weights.
func (e *Encoder) bind() {
	c := e.config
	w := e.weights
	pair := func(name string, outputs, inputs int) affine {
		return affine{w.tensor(name+".weight", outputs*inputs), w.tensor(name+".bias", outputs)}
	}
	e.words = w.tensor("embeddings.word_embeddings.weight", c.Vocabulary*c.Width)
	e.positions = w.tensor("embeddings.position_embeddings.weight", c.Positions*c.Width)
	e.embeddings = pair("embeddings.LayerNorm", c.Width, 1)
	type attentionNames struct{ query, key, value, mix, mixNorm string }
	var attention attentionNames
	if c.Type == mpnet {
		attention = attentionNames{query: "attn.q", key: "attn.k", value: "attn.v", mix: "attn.o", mixNorm: "LayerNorm"}
		e.segment = make([]float32, c.Width)
		e.distances = w.tensor("encoder.relative_attention_bias.weight", distanceBuckets*c.Heads)
	} else {
		attention = attentionNames{query: "self.query", key: "self.key", value: "self.value", mix: "output.dense", mixNorm: "output.LayerNorm"}
		e.segment = w.tensor("embeddings.token_type_embeddings.weight", c.SegmentKinds*c.Width)
	}
	for i := range c.Layers {
		at := fmt.Sprintf("encoder.layer.%d.", i)
		e.layers = append(e.layers, layer{
			query:    pair(at+"attention."+attention.query, c.Width, c.Width),
			key:      pair(at+"attention."+attention.key, c.Width, c.Width),
			value:    pair(at+"attention."+attention.value, c.Width, c.Width),
			mix:      pair(at+"attention."+attention.mix, c.Width, c.Width),
			mixNorm:  pair(at+"attention."+attention.mixNorm, c.Width, 1),
			up:       pair(at+"intermediate.dense", c.Inner, c.Width),
			down:     pair(at+"output.dense", c.Width, c.Inner),
			downNorm: pair(at+"output.LayerNorm", c.Width, 1),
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
	cores := sentenceCores(e.sentences.Add(1))
	defer e.sentences.Add(-1)
	return e.lastMean(e.tokenizer.split(text, sentenceTokens), cores)
}

// EncodePassage is [Encoder.Encode] for a paragraph, of which it reads more. It uses one core, since paragraphs are encoded in the background.
func (e *Encoder) EncodePassage(text string) []float32 {
	return e.lastMean(e.tokenizer.split(text, min(passageTokens, e.config.Positions-e.config.firstPosition())), 1)
}

func (e *Encoder) lastMean(tokens []int, cores int) (mean []float32) {
	e.forward(tokens, cores, func(layer int, p *pass) {
		if layer == len(e.layers)-1 {
			mean = p.mean()
		}
	})
	return mean
}

// Detail is what the model makes of a sentence on the way to its vector.
type Detail struct {
	// Means has the mean of the tokens' vectors after each layer, with length 1. The last is what [Encoder.Encode] returns.
	// Earlier ones keep more of how a thing is said, which the last layer has learned to pass over.
	Means [][]float32
	// Tokens leaves out the marks of the sentence's start and end.
	Tokens []Token
}

// Token is a word, or a piece of one, in its sentence.
type Token struct {
	ID int
	// Vector is from three quarters through the model. Later layers make all of a sentence's tokens alike.
	Vector []float32
}

// EncodeInDetail takes hardly longer than [Encoder.Encode].
func (e *Encoder) EncodeInDetail(text string) Detail {
	cores := sentenceCores(e.sentences.Add(1))
	defer e.sentences.Add(-1)
	tokens := e.tokenizer.split(text, sentenceTokens)
	var d Detail
	e.forward(tokens, cores, func(layer int, p *pass) {
		d.Means = append(d.Means, p.mean())
		if layer == (len(e.layers)-1)*3/4 {
			for n := 1; n < len(tokens)-1; n++ {
				d.Tokens = append(d.Tokens, Token{ID: tokens[n], Vector: p.x.vector(n)})
			}
		}
	})
	return d
}

// sentenceCores says how many cores a sentence takes while so many are being encoded. Someone waits for a sentence, so it takes those that no other is using.
func sentenceCores(sentences int32) int {
	// More than these few would mostly wait for each other.
	const mostCores = 4
	return min(mostCores, max(1, runtime.GOMAXPROCS(0)/int(sentences)))
}
