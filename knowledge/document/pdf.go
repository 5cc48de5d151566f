package document

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/klippa-app/go-pdfium"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/usher/usher/internal/text"
)

// These bound what one PDF can cost.
const (
	pdfMemoryPages = 512 << 20 >> 16
	pdfTime        = time.Minute
)

// pdfEngine runs PDFium, which is Chrome's, as WebAssembly. That needs no cgo, and a file reaches nothing outside its own memory.
type pdfEngine struct {
	start sync.Once
	pool  pdfium.Pool
	err   error
}

func (e *pdfEngine) open(cacheDir string) (pdfium.Pool, error) {
	e.start.Do(func() {
		config := wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
			WithMemoryLimitPages(pdfMemoryPages).WithCloseOnContextDone(true)
		if cacheDir != "" {
			if compiled, err := wazero.NewCompilationCacheWithDir(cacheDir); err == nil { // without it, starting only takes longer
				config = config.WithCompilationCache(compiled)
			}
		}
		e.pool, e.err = webassembly.Init(webassembly.Config{
			Context:       experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0)),
			MaxTotal:      max(2, runtime.GOMAXPROCS(0)),
			RuntimeConfig: config,
			FSConfig:      wazero.NewFSConfig(), // no folder at all, where the default is the whole disk
			Stdout:        io.Discard,
			Stderr:        io.Discard,
		})
	})
	return e.pool, e.err
}

// Close frees the PDF engine, if that has been started. No call of Read may be under way or follow.
func (r *Reader) Close() {
	r.pdf.start.Do(func() { r.pdf.err = errors.New("the reader is closed") })
	if r.pdf.pool != nil {
		_ = r.pdf.pool.Close() // it holds only memory
	}
}

func (e *pdfEngine) read(ctx context.Context, cacheDir string, data []byte) ([]Section, error) {
	pool, err := e.open(cacheDir)
	if err != nil {
		return nil, fmt.Errorf("the PDF engine did not start: %w", err)
	}
	instance, err := pool.GetInstanceWithContext(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pdfTime, errors.New("it takes over a minute to read; split it"))
	defer cancel()
	spare := context.AfterFunc(ctx, func() { _ = instance.Kill() }) // the call under way then fails
	sections, err := readPages(instance, data)
	if !spare() {
		return nil, context.Cause(ctx)
	}
	_ = instance.Close() // it holds only memory
	return sections, err
}

func readPages(instance pdfium.Pdfium, data []byte) (sections []Section, _ error) {
	damaged := errors.New("it is damaged, or is not a PDF")
	opened, err := instance.OpenDocument(&requests.OpenDocument{File: &data})
	if errors.Is(err, pdferrors.ErrPassword) || errors.Is(err, pdferrors.ErrSecurity) {
		return nil, errors.New("it is encrypted; save a copy without the password")
	} else if err != nil {
		return nil, damaged
	}
	count, err := instance.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil {
		return nil, damaged
	}
	size := 0
	// PDFium marks the hyphen of a word that is split over two lines.
	unhyphenated := strings.NewReplacer("\x02", "", "\ufffe", "")
	for i := range count.PageCount {
		page, err := instance.GetPageText(&requests.GetPageText{Page: requests.Page{ByIndex: &requests.PageByIndex{Document: opened.Document, Index: i}}})
		if err != nil {
			return nil, fmt.Errorf("its page %d is damaged, or too large to read", i+1)
		}
		size += len(page.Text)
		if size > MostTextBytes {
			return nil, errTooMuch
		}
		sections = append(sections, Section{Page: i + 1, Text: unhyphenated.Replace(text.Newlines(page.Text))})
	}
	return sections, nil
}
