package cmd

import (
	"fmt"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/strict"
	"github.com/usher/usher/models"
)

// readPrices reads the config file's prices, which are in US dollars for a million tokens, by model.
func readPrices(path string, node *yaml.Node) (map[string]models.Price, error) {
	if node.Kind == 0 || node.Tag == "!!null" {
		return nil, nil
	}
	if node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s:%d: prices must be lines such as openai/my-model: {input: 0.5, output: 2}", path, node.Line)
	}
	prices := map[string]models.Price{}
	for pair := range slices.Chunk(node.Content, 2) {
		name := pair[0].Value
		place := fmt.Sprintf("%s:%d", path, pair[0].Line)
		if err := models.CheckName(name); err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		var price models.Price
		lines, err := strict.Mapping(path, pair[1], strict.FieldsOf(&price))
		_, again := prices[name]
		switch {
		case err != nil:
			return nil, err
		case again:
			return nil, fmt.Errorf("%s: %s has a price already", place, name)
		case lines["input"] == 0 || lines["output"] == 0:
			return nil, fmt.Errorf("%s: %s needs both input and output, in dollars for a million tokens", place, name)
		}
		for _, dollars := range []*float64{&price.Input, &price.Output, price.Cached, price.CacheWrite} {
			if dollars != nil && (*dollars < 0 || math.IsNaN(*dollars) || math.IsInf(*dollars, 0)) {
				return nil, fmt.Errorf("%s: a price must be a number from 0", place)
			}
		}
		prices[name] = price
	}
	return prices, nil
}
