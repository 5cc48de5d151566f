package local

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/pbnjay/memory"
)

const gigabyte = 1_000_000_000

// Machine is what a computer can give a model. Sizes are in bytes.
type Machine struct {
	Memory uint64
	Cores  int
	// GraphicsMemory is 0 without a GPU.
	GraphicsMemory uint64
}

// ThisMachine measures the computer, within the limits of the container that usher may be in.
func ThisMachine(ctx context.Context) Machine {
	m := Machine{Memory: memory.TotalMemory(), Cores: runtime.GOMAXPROCS(0), GraphicsMemory: graphicsMemory(ctx)}
	if limit, err := memlimit.FromCgroup(); err == nil {
		m.Memory = min(m.Memory, limit)
	}
	if runtime.GOOS == "darwin" && runtime.GOARCH == "arm64" { // Apple's GPU may use about two thirds of the memory
		m.GraphicsMemory = m.Memory * 2 / 3
	}
	return m
}

// graphicsMemory returns the memory of the largest graphics card from NVIDIA, or on Linux from AMD.
func graphicsMemory(ctx context.Context) (largest uint64) {
	note := func(number string, unit uint64) {
		n, _ := strconv.ParseUint(strings.TrimSpace(number), 10, 64) // anything else is no card
		largest = max(largest, n*unit)
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	mebibytes, _ := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits").Output()
	for line := range strings.Lines(string(mebibytes)) {
		note(line, 1<<20)
	}
	cards, _ := filepath.Glob("/sys/class/drm/card*/device/mem_info_vram_total")
	for _, card := range cards {
		bytes, _ := os.ReadFile(card)
		note(string(bytes), 1)
	}
	if largest < 3*gigabyte { // graphics that are built into the processor report a little, and are no faster
		return 0
	}
	return largest
}

// LibraryModel is a quantized model of Ollama's library that can call tools.
type LibraryModel struct {
	Name string
	// Size is the download in bytes.
	Size uint64
	// cores is how many a CPU needs to answer with it at about the speed of reading.
	cores int
}

// Suitable lists the library's models that run well on the machine, the best first. The smallest is always among them.
func (m Machine) Suitable() []LibraryModel {
	models := []LibraryModel{
		{Name: "qwen3.5:9b", Size: 66 * gigabyte / 10, cores: 16},
		{Name: "qwen3.5:4b", Size: 34 * gigabyte / 10, cores: 4},
		{Name: "qwen3.5:2b", Size: 27 * gigabyte / 10, cores: 1},
		{Name: "qwen3.5:0.8b", Size: 1 * gigabyte, cores: 1},
	}
	for len(models) > 1 && !m.runs(models[0]) {
		models = models[1:]
	}
	return models
}

// runs leaves room for the window on a GPU, and half of the main memory for that and for other programs.
func (m Machine) runs(model LibraryModel) bool {
	return m.GraphicsMemory >= model.Size*5/4 || m.Memory >= 2*model.Size && m.Cores >= model.cores
}

// Starter returns the model from Hugging Face that suits the machine.
func (m Machine) Starter() Source {
	if m.Memory < 5*gigabyte {
		return SmolLM2()
	}
	return SmolLM3()
}
