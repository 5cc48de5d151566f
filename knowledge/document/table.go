package document

import (
	"encoding/csv"
	"slices"
	"strings"

	"github.com/usher/usher/internal/text"
)

func readCSV(content string) []Section {
	const sample = 16 << 10
	comma := ','
	most := 0
	for _, candidate := range ",;\t|" {
		if _, rows := usualWidth(rowsOf(text.Head(content, sample), candidate)); rows > most {
			comma = candidate
			most = rows
		}
	}
	return []Section{{Text: describeRows(rowsOf(strings.TrimPrefix(content, "sep="+string(comma)), comma))}}
}

// rowsOf leaves out blank rows.
func rowsOf(content string, comma rune) [][]string {
	r := csv.NewReader(strings.NewReader(content))
	r.Comma = comma
	r.FieldsPerRecord = -1
	r.LazyQuotes = true
	rows, _ := r.ReadAll() // with those two settings, nothing is an error
	return slices.DeleteFunc(rows, func(row []string) bool { return filled(row) == 0 })
}

func filled(row []string) int { return len(slices.DeleteFunc(slices.Clone(row), text.Blank)) }

// usualWidth returns the commonest number of cells above one, and how many rows have it.
func usualWidth(rows [][]string) (width, count int) {
	counts := map[int]int{}
	for _, row := range rows {
		counts[len(row)]++
		if len(row) > 1 && counts[len(row)] > count {
			width = len(row)
			count = counts[width]
		}
	}
	return width, count
}

// describeRows makes a paragraph of each row, with each cell after its column's name, so that a row makes sense alone.
// Rows above the header, such as a title, stay as they are.
func describeRows(rows [][]string) string {
	width, _ := usualWidth(rows)
	var header []string
	var b strings.Builder
	for i, row := range rows {
		if header == nil && i < len(rows)-1 && filled(row) > max(1, width/2) {
			header = row
			continue
		}
		var cells []string
		for column, cell := range row {
			cell = strings.TrimSpace(cell)
			switch {
			case cell == "":
			case column < len(header) && !text.Blank(header[column]):
				cells = append(cells, strings.TrimSpace(header[column])+": "+cell)
			default:
				cells = append(cells, cell)
			}
		}
		b.WriteString(strings.Join(cells, "; ") + "\n\n")
		if b.Len() > MostTextBytes { // the reader refuses it
			break
		}
	}
	return b.String()
}
