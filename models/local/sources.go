package local

import "github.com/usher/usher/internal/fetch"

// Source is a model in a Hugging Face repository, pinned file by file.
type Source struct {
	Name, Repo, Revision string
	Config, Tokenizer    File
	// Weights are the safetensors files.
	Weights []File
	// PreTokenizer is llama.cpp's name for the way in which the model splits text into words.
	PreTokenizer string
	// Template is its chat template, in Ollama's notation. It has no tools, so they are described in the prompt.
	Template string
}

// File is one file of a [Source].
type File struct {
	Name, SHA256 string
	// Size is in bytes, and is given for weights alone.
	Size int64
}

// Size is the download in bytes.
func (s Source) Size() (bytes int64) {
	for _, f := range s.Weights {
		bytes += f.Size
	}
	return bytes
}

func (s Source) address(f File) fetch.File {
	return fetch.File{URL: fetch.HuggingFace(s.Repo, s.Revision, f.Name), SHA256: f.SHA256}
}

// SmolLM3 is the starter: the model to fall back on when Ollama's library cannot be reached.
func SmolLM3() Source {
	// The model thinks aloud unless the system text says /no_think and each answer opens with an empty thought.
	const answer = "<|im_start|>assistant\n<think>\n\n</think>\n"
	return Source{
		Name:      "smollm3",
		Repo:      "HuggingFaceTB/SmolLM3-3B",
		Revision:  "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
		Config:    File{Name: "config.json", SHA256: "c72b1031274ff4626e434d0019e88e95a767460135db9ee492eb80652b786af1"},
		Tokenizer: File{Name: "tokenizer.json", SHA256: "7b6a500b662a34eb3f0374db856ba4ad7de4c81040571d78dc0d357238930005"},
		Weights: []File{
			{Name: "model-00001-of-00002.safetensors", SHA256: "e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd", Size: 4_966_315_264},
			{Name: "model-00002-of-00002.safetensors", SHA256: "6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43", Size: 1_183_919_744},
		},
		PreTokenizer: "smaug-bpe",
		Template: "<|im_start|>system\n## Metadata\n\nReasoning Mode: /no_think\n\n## Custom Instructions\n\n{{ .System }}\n\n" +
			`{{ range .Messages }}{{ if eq .Role "assistant" }}` + answer + "{{ .Content }}<|im_end|>\n" +
			`{{ else if ne .Role "system" }}` + "<|im_start|>user\n{{ .Content }}<|im_end|>\n{{ end }}{{ end }}" + answer,
	}
}

// SmolLM2 is the starter for machines with little memory.
func SmolLM2() Source {
	return Source{
		Name:         "smollm2",
		Repo:         "HuggingFaceTB/SmolLM2-1.7B-Instruct",
		Revision:     "31b70e2e869a7173562077fd711b654946d38674",
		Config:       File{Name: "config.json", SHA256: "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea"},
		Tokenizer:    File{Name: "tokenizer.json", SHA256: "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"},
		Weights:      []File{{Name: "model.safetensors", SHA256: "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8", Size: 3_422_777_952}},
		PreTokenizer: "smollm",
		Template:     "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n",
	}
}

// Find returns the source of a name, or false for a model of Ollama's library.
func Find(name string) (Source, bool) {
	for _, source := range []Source{SmolLM3(), SmolLM2()} {
		if source.Name == name {
			return source, true
		}
	}
	return Source{}, false
}
