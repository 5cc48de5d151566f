package document

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func zipped(parts map[string]string) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, content := range parts {
		must(io.WriteString(must(archive.Create(name)), content))
	}
	must(0, archive.Close())
	return file.Bytes()
}

func outlineOf(sections []Section) string {
	var lines []string
	for _, s := range sections {
		lines = append(lines, fmt.Sprintf("%d %s: %s", s.Page, strings.Join(s.Headings, "/"), strings.Join(strings.Fields(s.Text), " ")))
	}
	return strings.Join(lines, "\n")
}

func fixture(name string) string { return string(must(os.ReadFile(filepath.Join("testdata", name)))) }

func TestFilesAsPeopleSaveThem(t *testing.T) {
	var r Reader
	defer r.Close()
	const leave = "0 Leave: Ask first.\n0 Leave/Part-time: Pro rata, café."
	const rows = "0 : Item: Hotel; Limit: 140 Item: Meals; Limit: 45"
	for name, c := range map[string]struct{ content, want string }{
		"plain.md":    {"# Leave\nAsk first.\n## Part-time\nPro rata, café.\n", leave},
		"windows.MD":  {"\ufeffLeave\r\n=====\r\n\r\nAsk first.\r\n\r\n## **Part-time** ##\r\nPro rata, café.", leave},
		"utf16.md":    {must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("# Leave\nAsk first.\n## Part-time\nPro rata, café.")), leave},
		"code.md":     {"---\ntitle: x\n---\n# Run\n```\n# no heading\n```\n#\n", "0 : title: x\n0 Run: ``` # no heading ``` #"},
		"bare.md":     {"# Only\n# Headings", "0 Only: Only\n0 Headings: Headings"},
		"page.html":   {"<nav>Home</nav><script>x()</script><h1>Leave</h1><p>Ask first.<h2>Part-time</h2>Pro rata, caf&eacute;.", leave},
		"latin.htm":   {"<meta charset=iso-8859-1><h1>Leave</h1><p>Ask first.<h2>Part-time</h2>Pro rata, caf\xe9.", leave},
		"commas.csv":  {"Item,Limit\nHotel,140\nMeals,45\n", rows},
		"excel.csv":   {"\ufeffsep=;\r\nItem;Limit\r\n;\r\nHotel;140\r\n\r\nMeals;45\r\n", rows},
		"title.tsv":   {"Limits\t\nItem\tLimit\nHotel\t140\nMeals\t45", strings.Replace(rows, ": ", ": Limits ", 1)},
		"main.go":     {"package main", "0 : package main"},
		"leave.pdf":   {fixture("leave.pdf"), "1 : Staff have 27 days of leave.\n2 : Part-timers earn it pro rata, café."},
		"no-name":     {fixture("leave.pdf"), "1 : Staff have 27 days of leave.\n2 : Part-timers earn it pro rata, café."},
		"leave.docx":  {fixture("leave.docx"), leave + " Item: Hotel; Limit: 140 Item: Meals; Limit: 45"},
		"edited.docx": {string(zipped(map[string]string{"word/document.xml": "<d><p><del><t>25</t></del><ins><t>27</t></ins><t> days</t></p></d>"})), "0 : 27 days"},
	} {
		format := Detect(name, []byte(c.content))
		sections, err := r.Read(t.Context(), format, []byte(c.content))
		if got := outlineOf(sections); err != nil || got != c.want {
			t.Errorf("%s: %v\n%s\nwant\n%s", name, err, got, c.want)
		}
		if again := outlineOf(Split(format, Join(sections))); !strings.HasSuffix(again, c.want) && name != "code.md" {
			t.Errorf("%s, joined and split:\n%s", name, again)
		}
	}
}

func TestAFileThatCannotBeReadSaysWhy(t *testing.T) {
	var r Reader
	defer r.Close()
	for name, c := range map[string]struct{ content, want string }{
		"scan.pdf":   {fixture("scan.pdf"), "may be a scan"},
		"locked.pdf": {fixture("locked.pdf"), "encrypted"},
		"cut.pdf":    {fixture("leave.pdf")[:200], "damaged"},
		"old.docx":   {"\xd0\xcf\x11\xe0 and so on", "encrypted, or in Word's old format"},
		"cut.docx":   {fixture("leave.docx")[:500], "damaged"},
		"sheet.xlsx": {string(zipped(map[string]string{"xl/workbook.xml": "<w/>"})), "is not Markdown"},
		"bomb.docx":  {string(zipped(map[string]string{"word/document.xml": strings.Repeat(" ", mostXMLBytes+1)})), "expands to more"},
		"wide.csv":   {strings.Repeat("h", 100_000) + ",b\n" + strings.Repeat("1,2\n", 1000), "expands to more"},
		"empty.md":   {" \n", "no text"},
		"binary.txt": {"\x00\x01\x02", "is not Markdown"},
	} {
		_, err := r.Read(t.Context(), Detect(name, []byte(c.content)), []byte(c.content))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v, want %q", name, err, c.want)
		}
	}
}
